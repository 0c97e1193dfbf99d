//! One line of `perf stat -x SEP`.
//!
//! `[TIME] [WHERE [N]] VALUE UNIT EVENT [CGROUP] [VARIANCE%] RUN_NS PERCENT [METRIC_VALUE METRIC_UNIT]`
//!
//! perf quotes nothing, so a field can hold the separator: a decimal comma, the terms of an event,
//! a thread's name. Such fields are joined again.

use crate::Value;
use crate::number::{self, Spelling, is_digits};
use crate::reading::{Metric, Reading, Spot};
use crate::words::{self, is_known_event, is_likely_event, is_name, is_unit, join};

/// The separators that spreadsheets read and write.
pub(crate) const USUAL: [&str; 3] = [",", ";", "\t"];

#[allow(
    clippy::large_enum_variant,
    reason = "it lives for one line, and most lines are rows"
)]
pub(crate) enum Line<'a> {
    /// A row, and whether it goes on to the running time as it has since perf 4.1.
    Row(Reading<'a>, bool),
    /// A line that holds only a metric, with its time, its place and any label of its group.
    Metric(Option<u64>, Spot<'a>, &'a str),
    /// A total of `--summary`.
    Total,
}

/// A line that was read.
pub(crate) struct Parsed<'a> {
    pub line: Line<'a>,
    /// Its number of fields.
    pub width: usize,
    pub metric: Option<Metric<'a>>,
}

/// The separators that a line may have: the usual ones, and whatever else stands between two numbers.
pub(crate) fn separators(text: &str) -> Vec<&str> {
    let mut found: Vec<&str> = USUAL
        .into_iter()
        .filter(|usual| text.contains(usual))
        .collect();
    let between = text
        .split(|c: char| c.is_ascii_digit())
        .filter(|gap| (1..=8).contains(&gap.len()));
    for gap in
        between.filter(|gap| *gap != "." && !gap.contains(|c: char| c.is_alphabetic() || c == '"'))
    {
        if !found.contains(&gap) && found.len() < 8 {
            found.push(gap);
        }
    }
    found
}

/// Splits a line, honouring the quotes that a spreadsheet adds.
pub(crate) fn fields<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut fields = Vec::with_capacity(12);
    let mut rest = text.trim_start_matches(' ');
    if let (&[separator], false) = (separator.as_bytes(), rest.contains('"')) {
        let mut start = 0;
        for (at, _) in rest.bytes().enumerate().filter(|it| it.1 == separator) {
            fields.push(rest[std::mem::replace(&mut start, at + 1)..at].trim_ascii());
        }
        fields.push(rest[start..].trim_ascii());
        return fields;
    }

    loop {
        let padded = if separator == " " {
            rest
        } else {
            rest.trim_start_matches(' ')
        };
        let quoted = padded
            .strip_prefix('"')
            .and_then(|inner| inner.split_once('"'));
        let after = quoted.map_or(rest, |(_, after)| after);
        let end = after.find(separator);
        fields.push(
            quoted
                .map_or(&after[..end.unwrap_or(after.len())], |(inner, _)| inner)
                .trim_ascii(),
        );
        match end {
            Some(end) => rest = &after[end + separator.len()..],
            None => return fields,
        }
    }
}

/// Whether a line that [`parse`] refused was meant as a row. `width` is the last row's number of fields.
pub(crate) fn looks_like_row(text: &str, separator: &str, width: Option<usize>) -> bool {
    let fields = fields(text, separator);
    let is_figure = |field: &&str| number::value(field).is_some();
    if text.contains("perf ") || !fields.iter().any(is_figure) {
        return false;
    }
    let has_event = || fields.iter().take(8).any(|field| is_known_event(field));
    match width {
        Some(width) if separator == " " => fields.len() + 2 >= width && has_event(),
        Some(width) => {
            fields.len() == width
                || fields.len() > 2 && fields[1..].contains(&"") && is_figure(&fields[0])
                || has_event()
        }
        None => fields.len() > 4 && has_event(),
    }
}

struct Cursor<'a, 'f> {
    text: &'a str,
    separator: &'f str,
    fields: &'f [&'a str],
}

impl<'a> Cursor<'a, '_> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.fields.get(ahead).copied().unwrap_or("")
    }

    /// The next `count` fields as one.
    fn joined(&self, count: usize) -> Option<&'a str> {
        Some(join(
            self.text,
            self.fields.first()?,
            self.fields.get(count - 1)?,
        ))
    }

    fn take(&mut self, count: usize) -> Option<&'a str> {
        let text = self.joined(count)?;
        self.fields = &self.fields[count..];
        Some(text)
    }

    fn starts_value(&self, ahead: usize) -> bool {
        self.peek(ahead) == "<not" || number::value(self.peek(ahead)).is_some()
    }

    fn time(&mut self) -> Option<u64> {
        // A spreadsheet drops trailing zeros; what follows then tells a time from a value.
        let followed = || {
            let next = self.peek(1);
            (self.separator != "," || self.peek(0).contains(['.', ',']))
                && (self.starts_value(1)
                    || words::cpu(next).is_some()
                    || words::is_aggregate(next)
                    || words::thread(next).is_some() && self.starts_value(2))
        };
        let time = number::timestamp(self.peek(0))
            .or_else(|| number::nanoseconds(self.peek(0)).filter(|_| followed()))?;
        self.take(1).map(|_| time)
    }

    fn place(&mut self) -> Spot<'a> {
        let first = self.peek(0);
        if let Some(cpu) = words::cpu(first) {
            self.take(1);
            return Spot {
                cpu: Some(cpu),
                ..Spot::default()
            };
        }
        if words::is_aggregate(first) {
            let has_count = is_digits(self.peek(1))
                && (self.starts_value(2) || self.peek(2).is_empty() && self.peek(3).is_empty());
            self.take(1 + usize::from(has_count));
            return Spot {
                aggregate: Some(first),
                ..Spot::default()
            };
        }
        if first.is_empty() || self.starts_value(0) && self.separator != " " {
            return Spot::default();
        }
        for count in 1..=4 {
            if let Some(spot) = self.joined(count).and_then(words::thread)
                && (!self.starts_value(0) || count == 1)
                && (self.starts_value(count) || self.peek(count).is_empty())
            {
                self.take(count);
                return spot;
            }
        }
        Spot::default()
    }

    /// Whether a decimal comma has cut the next number in two.
    fn is_cut(&self, decimals: &[usize], suffix: &str) -> bool {
        let is_fraction = |field: &str| is_digits(field) && decimals.contains(&field.len());
        self.separator == ","
            && is_digits(self.peek(0))
            && self.peek(1).strip_suffix(suffix).is_some_and(is_fraction)
    }

    fn event(&mut self) -> Option<&'a str> {
        let slashes = |field: &str| field.bytes().filter(|byte| *byte == b'/').count();
        let (mut count, mut open) = (1, slashes(self.fields.first()?) % 2 == 1);
        while open {
            // `mem:0x1000/8:w` never closes.
            let Some(field) = self.fields.get(count) else {
                count = 1;
                break;
            };
            (count, open) = (count + 1, slashes(field) % 2 == 0);
        }
        let next = self.peek(count);
        let goes_on = match self.separator {
            " " => next.starts_with('[') || self.peek(0) == "raw",
            ":" => is_name(next),
            _ => false,
        };
        self.take(count + usize::from(goes_on))
            .filter(|event| is_name(event))
    }

    fn variance(&mut self) -> Option<f64> {
        let count = 1 + usize::from(self.is_cut(&[2], "%"));
        let (percent, _) = number::decimal(self.joined(count)?.strip_suffix('%')?)?;
        self.take(count).map(|_| percent)
    }

    /// Whether the count's fields are empty, or hold only the name of a metric group such as `TopdownL1`.
    fn lacks_count(&self) -> bool {
        let is_group = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_uppercase()) && !is_likely_event(name)
                || name.starts_with("TopdownL")
        };
        self.fields.len() > 3
            && self.peek(0).is_empty()
            && self.peek(1).is_empty()
            && (self.peek(2).is_empty() || is_group(self.peek(2)))
    }

    /// Reads `RUN_NS PERCENT`, and the variance where it follows them.
    fn running(&mut self, reading: &mut Reading) -> Option<()> {
        let text = self.take(1)?;
        let time = number::value(text)?;
        // A fraction here is the percentage, after a field was taken for a cgroup. A table of floats
        // adds `.0` to the nanoseconds too, but they are then too many for a percentage, or none.
        let is_float = || matches!(time.value, Value::Count(count) if count >= 102 || reading.spot.cgroup.is_none());
        if matches!(time.spelling, Spelling::Proves(_))
            && !is_float()
            && number::decimal(text).is_some()
        {
            return None;
        }
        reading.run_time = time.value.number();
        // After a whole `81` from a spreadsheet, `30` is the metric, and its unit follows.
        let cut = self.is_cut(&[2], "") && !self.peek(2).contains(char::is_alphabetic);
        let percent = self.take(1 + usize::from(cut))?.trim_end_matches('%');
        let exponent = || {
            let number = number::value(percent).filter(|it| it.spelling == Spelling::Rounded)?;
            Some((number.value.number()?, None))
        };
        let (running, point) = number::decimal(percent).or_else(exponent)?;
        // Rounding in the kernel can put it a little above 100.
        (reading.running, reading.point) = (Some((running < 102.0).then_some(running)?), point);
        reading.variance = reading.variance.or_else(|| self.variance());
        Some(())
    }

    /// The named metric at the end of the line.
    fn metric(&self) -> Option<Metric<'a>> {
        let mut fields = self
            .fields
            .iter()
            .rev()
            .skip_while(|field| field.is_empty());
        words::metric(fields.next()?, fields.next()?)
    }
}

pub(crate) fn parse<'a>(text: &'a str, separator: &str) -> Option<Parsed<'a>> {
    let fields = fields(text, separator);
    let mut cursor = Cursor {
        text,
        separator,
        fields: &fields,
    };
    if fields.len() < 2 {
        return None;
    }
    let summary = cursor.peek(0) == "summary" && cursor.take(1).is_some();
    let time = cursor.time();
    let mut spot = cursor.place();
    let parsed = |line, cursor: &Cursor<'a, '_>| Parsed {
        line: if summary { Line::Total } else { line },
        width: fields.len(),
        metric: cursor.metric(),
    };
    if cursor.lacks_count() {
        return Some(parsed(Line::Metric(time, spot, cursor.peek(2)), &cursor));
    }

    let count = 1 + usize::from(cursor.peek(0) == "<not" || cursor.is_cut(&[2, 6], ""));
    let number = number::value(cursor.take(count)?)?;
    // The unit's field came with perf 3.14.
    let first = cursor.peek(0);
    let has_unit =
        first.is_empty() || is_unit(first) || is_name(cursor.peek(1)) && !is_likely_event(first);
    let unit = if has_unit { cursor.take(1)? } else { "" };
    let mut reading = Reading {
        time,
        unit,
        ..Reading::new(number, cursor.event()?)
    };

    let next = cursor.peek(0);
    if !cursor.fields.is_empty() && number::value(next.trim_end_matches('%')).is_none() {
        spot.cgroup = cursor.take(1).filter(|cgroup| !cgroup.is_empty());
    }
    reading.spot = spot;
    reading.variance = cursor.variance();
    let complete = cursor.fields.iter().any(|field| !field.is_empty());
    if complete {
        cursor.running(&mut reading)?;
    }
    is_row(&reading, has_unit, complete, separator)
        .then(|| parsed(Line::Row(reading, complete), &cursor))
}

/// Whether fields that fit a row are more than a table or a hex dump that happens to.
fn is_row(reading: &Reading, has_unit: bool, complete: bool, separator: &str) -> bool {
    let Reading { unit, event, .. } = *reading;
    // Only a spreadsheet drops the percentage's decimals, and it has no unusual separators.
    let is_as_printed = USUAL.contains(&separator) || reading.point.is_some();
    let is_timed = || {
        reading
            .run_time
            .is_some_and(|time| time == 0.0 || time >= 1000.0)
    };
    match (complete, has_unit && (unit.is_empty() || is_unit(unit))) {
        (false, _) if separator == " " => false,
        (true, true) if is_as_printed => is_timed() || is_likely_event(event),
        (true, false) if is_as_printed && has_unit => is_likely_event(event),
        (false, true) if is_as_printed => is_likely_event(event),
        _ => is_known_event(event),
    }
}
