//! The A64 encoding tables and their notation.
//!
//! A row is `PATTERN | TEMPLATE`, with an optional ` if CONDITION`. The first row that matches and prints wins.
//! A pattern gives bits 31 to 0: `0`, `1`, `.` for either, or a letter that names a field (`d5` is `ddddd`).
//!
//! | In a template | Prints |
//! |---|---|
//! | `<e>` | the value of expression `e`, in decimal |
//! | `<hex(e)>`, `<float(e)>` | it in hexadecimal, or as an 8-bit floating-point immediate |
//! | `<pc(e)>`, `<page(e)>` | the address `e` bytes, or `e` pages, from the instruction |
//! | `<e:a\|b\|c>` | the alternative numbered `e`; a missing one or `-` means that the row does not apply |
//! | `<e?a\|b>` | `a` if `e` is not zero, else `b`, which may be left out |
//!
//! `NAME = TEXT` defines a macro for the rows below it. `NAME_` takes the next character as its argument, and `'`
//! ends a name. Expressions are described in [`super::template`].

use std::collections::HashMap;
use std::sync::LazyLock;

const COMMON: &str = include_str!("common.a64");
const TABLES: [&str; 3] = [
    include_str!("base.a64"),
    include_str!("simd.a64"),
    include_str!("sve.a64"),
];

pub(super) struct Row {
    pub mask: u32,
    pub value: u32,
    /// What stands at each bit, from bit 31 down.
    pub pattern: [u8; 32],
    pub template: String,
}

pub(super) static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for table in TABLES {
        let mut macros = HashMap::new();
        for line in COMMON
            .lines()
            .chain(table.lines())
            .filter(|line| !line.starts_with('#'))
        {
            if let Some((pattern, template)) = line.split_once(" | ") {
                rows.push(row(pattern, template, &macros));
            } else if let Some((name, text)) = line.split_once(" = ") {
                macros.insert(name, text);
            }
        }
    }
    rows
});

fn row(written: &str, template: &str, macros: &HashMap<&str, &str>) -> Row {
    let mut bits = Vec::new();
    for byte in written.bytes().filter(|&byte| byte != b' ') {
        match (byte, bits.last()) {
            (b'2'..=b'9', Some(&field)) => bits.extend((b'1'..byte).map(|_| field)),
            _ => bits.push(byte),
        }
    }
    let pattern: [u8; 32] = bits
        .try_into()
        .unwrap_or_else(|_| panic!("`{written}` is not 32 bits"));
    let gather = |test: fn(&u8) -> bool| {
        pattern
            .iter()
            .fold(0, |word, bit| word << 1 | u32::from(test(bit)))
    };
    let template = match template.split_once(" if ") {
        Some((text, condition)) => expand(&format!("<{condition}?|->{text}"), macros),
        None => expand(template, macros),
    };
    Row {
        mask: gather(u8::is_ascii_digit),
        value: gather(|&bit| bit == b'1'),
        pattern,
        template,
    }
}

fn expand(mut text: &str, macros: &HashMap<&str, &str>) -> String {
    let mut out = String::new();
    while let Some(start) = text.find(|c: char| c.is_ascii_uppercase()) {
        out.push_str(&text[..start]);
        text = &text[start..];
        let run = text
            .find(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit())
            .unwrap_or(text.len());
        let definition = |end: usize| match macros.get(format!("{}_", &text[..end]).as_str()) {
            Some(body) => Some((body.replace('_', text.get(end..=end)?), end + 1)),
            None => Some((macros.get(&text[..end])?.to_string(), end)),
        };
        let (body, used) = (1..=run)
            .rev()
            .find_map(definition)
            .unwrap_or_else(|| panic!("no macro at `{text}`"));
        out.push_str(&expand(&body, macros));
        text = text[used..].trim_start_matches('\'');
    }
    out + text
}
