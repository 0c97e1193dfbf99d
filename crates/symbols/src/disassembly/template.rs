//! Prints one instruction word through a row's template.
//!
//! An expression is read from left to right with no precedence. Its operators are `+ - * / %`, `^` (shift left),
//! `=` and `!` (not equal). An operand is a number, a bracketed expression, a function call, or field letters, whose
//! bits are joined; `~` in front extends their sign. `None` anywhere means that the row does not apply.

use super::table::Row;

pub(super) struct Printer<'a> {
    row: &'a Row,
    word: u32,
    address: u64,
    pub text: String,
    /// The address that a PC-relative operand names.
    pub target: Option<u64>,
}

/// Splits at the first `separator` outside angle brackets.
fn split(text: &str, separator: u8) -> Option<(&str, &str)> {
    let mut depth = 0;
    let at = text.bytes().position(|byte| {
        let found = byte == separator && depth == 0;
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        found
    })?;
    Some((&text[..at], &text[at + 1..]))
}

fn alternative(mut list: &str, index: i64) -> Option<&str> {
    for _ in 0..index {
        list = split(list, b'|')?.1;
    }
    Some(split(list, b'|').map_or(list, |(first, _)| first))
}

impl<'a> Printer<'a> {
    pub fn print(row: &'a Row, word: u32, address: u64) -> Option<Self> {
        let mut printer = Self {
            row,
            word,
            address,
            text: String::new(),
            target: None,
        };
        printer.template(&row.template)?;
        Some(printer)
    }

    fn template(&mut self, mut template: &str) -> Option<()> {
        while let Some((literal, rest)) = template.split_once('<') {
            self.text.push_str(literal);
            let inside;
            (inside, template) = split(rest, b'>')?;
            self.substitution(inside)?;
        }
        self.text.push_str(template);
        Some(())
    }

    fn substitution(&mut self, inside: &str) -> Option<()> {
        let mut rest = inside;
        let value = self.expression(&mut rest)?;
        let chosen = match rest.split_at_checked(1) {
            Some((":", list)) => alternative(list, value)?,
            Some((_, list)) => alternative(list, (value == 0).into()).unwrap_or(""),
            None => &match inside.split_once('(').map(|(function, _)| function) {
                Some("hex") => format!("{value:#x}"),
                Some("float") => float(value),
                Some("pc") => format!(
                    "{:#x}",
                    self.target.insert(self.address.wrapping_add_signed(value))
                ),
                Some("page") => format!(
                    "{:#x}",
                    (self.address & !0xfff).wrapping_add_signed(value << 12)
                ),
                _ => value.to_string(),
            },
        };
        if chosen == "-" {
            None
        } else {
            self.template(chosen)
        }
    }

    fn expression(&self, text: &mut &str) -> Option<i64> {
        let mut value = self.operand(text)?;
        while let Some(operator) = text
            .bytes()
            .next()
            .filter(|byte| b"+-*/%^=!".contains(byte))
        {
            *text = &text[1..];
            let right = self.operand(text)?;
            value = match operator {
                b'+' => value.wrapping_add(right),
                b'-' => value.wrapping_sub(right),
                b'*' => value.wrapping_mul(right),
                b'/' => value.checked_div(right)?,
                b'%' => value.checked_rem(right)?,
                b'^' => value.checked_shl(right as u32)?,
                b'=' => (value == right).into(),
                _ => (value != right).into(),
            };
        }
        Some(value)
    }

    fn operand(&self, text: &mut &str) -> Option<i64> {
        let name;
        (name, *text) = text.split_at(
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '~')
                .unwrap_or(text.len()),
        );
        if text.starts_with('(') {
            let mut arguments = [0; 2];
            for argument in &mut arguments {
                if !text.starts_with(')') {
                    *text = text.get(1..)?;
                    *argument = self.expression(text)?;
                }
            }
            *text = text.strip_prefix(')')?;
            return function(name, arguments[0], arguments[1]);
        }
        if let Ok(number) = name.parse() {
            return Some(number);
        }
        let (mut value, mut width) = (0, 0);
        for field in name.trim_start_matches('~').bytes() {
            debug_assert!(
                self.row.pattern.contains(&field),
                "no field {} for {}",
                field as char,
                self.row.template
            );
            for (index, _) in self
                .row
                .pattern
                .iter()
                .enumerate()
                .filter(|&(_, &letter)| letter == field)
            {
                value = value << 1 | i64::from(self.word >> (31 - index) & 1);
                width += 1;
            }
        }
        Some(if name.starts_with('~') {
            value << (64 - width) >> (64 - width)
        } else {
            value
        })
    }
}

fn function(name: &str, a: i64, b: i64) -> Option<i64> {
    Some(match name {
        "lt" => (a < b).into(),
        "top" => a.checked_ilog2()?.into(),
        "low" => (a != 0).then_some(a.trailing_zeros())?.into(),
        "bits" => low_bits(a, b),
        // Each bit of `a` fills a byte.
        "bytes" => i64::from_le_bytes(std::array::from_fn(|bit| (a >> bit & 1) as u8 * 0xff)),
        "mask" => bit_mask(a)?.0,
        "masksize" => (bit_mask(a)?.1.max(8) / 8).ilog2().into(),
        // Whether MOVZ or MOVN can make `a` in a register of `b` bits.
        "movewide" => {
            let one_halfword =
                |value| (0..4).any(|half| low_bits(value, b) & !(0xffff << (16 * half)) == 0);
            (one_halfword(a) || one_halfword(!a)).into()
        }
        // Whether DUP can make `a`, from a signed byte that may be shifted left by 8.
        "dupfits" => {
            let fits = |size: u32| {
                let element = a << (64 - size) >> (64 - size);
                let byte = if element & 0xff == 0 {
                    element >> 8
                } else {
                    element
                };
                a.rotate_left(size) == a && i8::try_from(byte).is_ok()
            };
            [8, 16, 32, 64].into_iter().any(fits).into()
        }
        // Brackets, and the formats that `substitution` applies.
        _ => a,
    })
}

fn low_bits(value: i64, count: i64) -> i64 {
    value & (u64::MAX >> (64 - count)) as i64
}

/// DecodeBitMasks on `N:immr:imms`: the 64-bit value, and the size of the element that repeats in it.
fn bit_mask(encoded: i64) -> Option<(i64, i64)> {
    let size = 1 << (encoded >> 12 << 6 | !encoded & 63).checked_ilog2()?;
    let ones = encoded % size + 1;
    let repeated = (0..64 / size).fold(0, |value, index| {
        value | low_bits(-1, ones) << (index * size)
    });
    (ones < size).then_some((repeated.rotate_right(((encoded >> 6) % size) as u32), size))
}

/// VFPExpandImm, in C's `%.18e`.
fn float(encoded: i64) -> String {
    let magnitude = (16 + (encoded & 15)) as f64 * f64::from(1 << ((encoded >> 4 & 7) ^ 4)) / 128.0;
    let text = format!(
        "{:.18e}",
        if encoded & 0x80 == 0 {
            magnitude
        } else {
            -magnitude
        }
    );
    if text.contains("e-") {
        text.replace("e-", "e-0")
    } else {
        text.replace('e', "e+0")
    }
}
