//! Decides what each line of a file is: a banner, a row of some dialect, or something else that was saved with them.

use std::borrow::Cow;
use std::sync::Arc;

use pmu::Midr;
use units::order;

use crate::builder::Builder;
use crate::complaints::Complaints;
use crate::text::{Kind, Likeness};
use crate::words::excerpt;
use crate::{
    Dump, Error, Format, Note, Severity, csv, glued, json, metric_only, number, simpleperf, text,
    topdown, topdown_text, wperf, wperf_text,
};

const BANNER: &str = "Performance counter stat";
/// More than any machine has; it bounds what `# auxscope midr 0-N` can ask for.
const MOST_CPUS: usize = 8192;

/// What the last heading said will follow.
#[derive(Default)]
enum Section {
    #[default]
    Open,
    Perf,
    Simpleperf(simpleperf::Block),
    Wperf(wperf::Timeline),
    WperfText(wperf_text::Tables),
    Topdown(topdown::Columns),
    TopdownText(topdown_text::Report),
}

/// What the lines above were, in perf's text.
#[derive(Clone, Copy, Default, PartialEq)]
enum Above {
    #[default]
    Other,
    Heading,
    /// A row that a `#` line may complete, and whether its metric is a top-down share.
    Row {
        topdown: bool,
    },
    /// A row that is complete, or a metric without one.
    Closed,
}

#[derive(Default)]
pub(crate) struct Lines {
    pub builder: Builder,
    section: Section,
    above: Above,
    /// What a mail or a log put before the banner, and so before each row.
    margin: String,
    json: json::Scanner,
    /// The names above the rows of `--metric-only`.
    metric_names: Option<metric_only::Header>,
    metric_json: metric_only::Json,
    /// The separator of the last `-x` row, its number of fields, and whether it was complete.
    csv: Option<(Arc<str>, usize, bool)>,
    /// Lines like rows with no banner above them. A program can print such lines itself, so they
    /// count only if a footer follows or the file has nothing else.
    loose: Vec<(u64, String)>,
    loose_is_sure: bool,
    saw_banner: bool,
    complaints: Complaints,
    cpuinfo: String,
    wperf_step: Option<u64>,
}

impl Lines {
    pub fn line(&mut self, text: &str) {
        self.builder.line += 1;
        let text = with_plain_spaces(without_colours(text));
        let text = self.without_margin(text.trim_start_matches('\u{feff}'));
        if text
            .bytes()
            .all(|byte| matches!(byte, b' ' | b'\t' | b',' | b';'))
        {
            if self.above != Above::Heading {
                self.above = Above::Other;
            }
            return;
        }
        // Most lines of a large file are rows like the one before.
        if let Some((separator, ..)) = self.csv.clone()
            && matches!(self.section, Section::Open)
            && self.csv_row(text, &separator)
        {
            return;
        }
        if self.heading(text) {
            return;
        }
        if let Some(names) = &self.metric_names
            && names.line(text, &mut self.builder)
        {
            self.above = Above::Closed;
            return;
        }
        match &mut self.section {
            Section::WperfText(tables) => tables.line(text, &mut self.builder),
            Section::TopdownText(report) => {
                if !report.line(text, &mut self.builder) {
                    self.row(text);
                }
            }
            Section::Simpleperf(block) => {
                if !block.line(text, &mut self.builder) {
                    self.end_section();
                }
            }
            Section::Wperf(timeline) if !text.starts_with("core ") => {
                timeline.line(text, &mut self.builder)
            }
            Section::Topdown(columns) => columns.line(text, &mut self.builder),
            Section::Open if self.json.wants(text) => {
                if !self.metric_json.line(text, &mut self.builder) {
                    self.json.line(text, &mut self.builder);
                }
            }
            _ => self.row(text),
        }
    }

    fn without_margin<'a>(&self, text: &'a str) -> &'a str {
        // The digits of a log's timestamps vary.
        let alike = |(a, b): (u8, u8)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
        text.get(self.margin.len()..)
            .filter(|_| self.margin.bytes().zip(text.bytes()).all(alike))
            .unwrap_or(text)
    }

    /// Reads what a table that was cut off still holds, and forgets its columns.
    fn end_table(&mut self) {
        if let Section::TopdownText(report) = &mut self.section {
            report.flush(&mut self.builder);
        }
        self.metric_names = None;
    }

    fn end_section(&mut self) {
        self.end_table();
        self.builder.close();
        self.margin.clear();
        (self.section, self.above) = (Section::Open, Above::Other);
    }

    /// Reads banners, footers and comments.
    fn heading(&mut self, text: &str) -> bool {
        if let Some((margin, rest)) = text.split_once(BANNER) {
            self.drop_loose();
            self.end_table();
            if !margin.trim().is_empty() && !margin.ends_with('"') {
                self.margin = margin.trim_end().into();
            }
            if let Some(rest) = rest.strip_prefix("istics") {
                self.builder.banner("", None);
                self.section = Section::Simpleperf(simpleperf::Block::new(rest));
            } else {
                let (title, repeats) =
                    text::title(rest.trim_start_matches('s').trim_start_matches(" for"));
                if wperf_text::is_banner(title) {
                    let mut tables = match std::mem::take(&mut self.section) {
                        Section::WperfText(tables) => tables,
                        _ => wperf_text::Tables::default(),
                    };
                    tables.banner(title, &mut self.builder);
                    self.section = Section::WperfText(tables);
                } else {
                    self.builder.banner(title, repeats);
                    self.section = Section::Perf;
                }
            }
            (self.above, self.saw_banner) = (Above::Heading, true);
        } else if let Some((figures, _)) = text.split_once("seconds time elapsed") {
            self.take_loose();
            if let Some((seconds, point)) = figures.split_whitespace().find_map(number::decimal) {
                self.builder.run.elapsed = Some(seconds);
                self.builder.point(point);
            }
            self.end_section();
        } else if let Some(comment) = text.trim_start_matches([' ', '"']).strip_prefix("# ") {
            if comment.starts_with("started on") {
                self.end_section();
            } else if let Some(own) = comment.strip_prefix("auxscope ") {
                self.own_comment(own.trim_end_matches([',', ';', '"', '\t', ' ']));
            } else if comment.trim_start().starts_with("time ") {
                self.above = Above::Heading;
                self.metric_names = metric_only::Header::start(text, !text.contains(" counts "));
            } else {
                return false;
            }
        } else {
            return false;
        }
        true
    }

    /// What `auxscope stat` writes before its rows.
    fn own_comment(&mut self, text: &str) {
        let builder = &mut self.builder;
        match text.split_once(' ') {
            None if text == "synthetic" => builder.dump.is_synthetic = true,
            Some(("command", command)) => builder.command(command),
            Some(("repeats", count)) => builder.run.repeats = count.parse().ok(),
            Some(("note", note)) => builder.dump.notes.push(Note::new(Severity::Info, note)),
            Some(("midr", midr)) if self.midr(midr).is_none() => {
                let message = format!(
                    "Line {}: expected ‘# auxscope midr CPULIST 0xMIDR [PMU]’.",
                    self.builder.line
                );
                self.builder.note("midr", Severity::Warning, message);
            }
            _ => {}
        }
    }

    fn midr(&mut self, text: &str) -> Option<()> {
        let mut words = text.split_whitespace();
        let (cpus, midr): (_, Midr) = (words.next()?, words.next()?.parse().ok()?);
        let Dump { midrs, pmus, .. } = &mut self.builder.dump;
        pmus.extend(words.next().map(|pmu| (pmu.into(), midr)));
        for range in cpus.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let cpus = first.parse::<u32>().ok()?..=last.parse().ok()?;
            midrs.extend(
                cpus.take(MOST_CPUS.saturating_sub(midrs.len()))
                    .map(|cpu| (cpu, midr)),
            );
        }
        order::sort_by_key(midrs, |(cpu, _)| *cpu);
        midrs.dedup_by_key(|(cpu, _)| *cpu);
        Some(())
    }

    fn csv_row(&mut self, text: &str, separator: &str) -> bool {
        // Text whose padding was squeezed looks like `-x' '`, but for the metric after a `#`.
        let text = match separator.trim() {
            "" if self.csv.is_none() && (self.loose_is_sure || text.contains(" # ")) => {
                return false;
            }
            "" => text
                .split_once(" # ")
                .map_or(text, |(row, _)| row.trim_end()),
            _ => text,
        };
        let Some(parsed) = csv::parse(text, separator) else {
            return false;
        };
        let follows_rows = (self.csv.as_ref()).is_some_and(|(last, ..)| **last == *separator);
        let (time, spot) = match parsed.line {
            csv::Line::Row(reading, complete) => {
                match &mut self.csv {
                    // A short row among complete ones is cut off.
                    Some((_, _, true)) if !complete && follows_rows => {
                        self.builder.unreadable(text);
                        return true;
                    }
                    Some(last) if follows_rows => (last.1, last.2) = (parsed.width, complete),
                    _ => self.csv = Some((separator.into(), parsed.width, complete)),
                }
                self.builder.add(Format::PerfCsv, &reading);
                (reading.time, reading.spot)
            }
            csv::Line::Metric(time, spot, label) if follows_rows => {
                if !label.is_empty() {
                    self.builder.label(Some(label));
                }
                (time, spot)
            }
            csv::Line::Metric(..) | csv::Line::Total => return follows_rows,
        };
        if let Some(metric) = parsed.metric {
            self.builder.printed(Format::PerfCsv, time, &spot, metric);
        }
        true
    }

    fn row(&mut self, text: &str) {
        let text = glued::row(text).unwrap_or(text);
        let in_block = matches!(self.section, Section::Perf);
        let is_first = in_block && self.above == Above::Heading;
        // Only text is padded into columns; with `-x' '` two spaces are the most.
        let may_be_csv = !in_block && !text.trim_ascii().contains("    ");
        if may_be_csv
            && csv::separators(text)
                .iter()
                .any(|separator| self.csv_row(text, separator))
        {
            return;
        }
        let follows_spaced_rows = self.csv.as_ref().is_some_and(|it| it.0.trim().is_empty());
        if !in_block && follows_spaced_rows && text.contains(" # ") && !text.starts_with('#') {
            return self.builder.unreadable(text);
        }
        if self.text_row(text, in_block) {
            return;
        }
        if !may_be_csv
            && csv::separators(text)
                .iter()
                .any(|separator| self.csv_row(text, separator))
        {
            return;
        }
        if let Some(names) = metric_only::Header::start(text, is_first) {
            (self.metric_names, self.csv) = (Some(names), None);
            self.above = Above::Heading;
            return;
        }
        let is_damaged = match &self.csv {
            Some((separator, width, _)) => csv::looks_like_row(text, separator, Some(*width)),
            None => csv::USUAL
                .iter()
                .any(|separator| csv::looks_like_row(text, separator, None)),
        };
        if is_damaged && !text.starts_with('#') {
            self.builder.unreadable(text);
        } else {
            self.aside(text);
        }
    }

    fn text_row(&mut self, text: &str, in_block: bool) -> bool {
        let line = text::parse(text);
        let above = std::mem::take(&mut self.above);
        let trusted = in_block || line.time.is_some() && !text.contains(" seconds ");
        if !trusted {
            let follows = self
                .loose
                .last()
                .is_some_and(|(number, _)| number + 1 == self.builder.line);
            let keep = match line.kind {
                Kind::Row(_, likeness) => {
                    self.loose_is_sure |= likeness == Likeness::Sure;
                    likeness > Likeness::Possible
                }
                Kind::Continuation | Kind::Labelled(_) | Kind::Broken => follows,
                Kind::Other => false,
            };
            if keep {
                self.loose.push((self.builder.line, text.into()));
            }
            return keep;
        }
        match line.kind {
            Kind::Row(reading, likeness)
                if likeness == Likeness::Sure
                    || above != Above::Other
                    || likeness == Likeness::Likely && (in_block || !self.builder.is_empty()) =>
            {
                let added = self.builder.add(Format::PerfText, &reading);
                let is_open = added && line.running.or(line.variance).is_none();
                self.above = if is_open {
                    Above::Row {
                        topdown: line.is_topdown(),
                    }
                } else {
                    Above::Closed
                };
            }
            Kind::Continuation if above != Above::Other => {
                self.above = above;
                if above == (Above::Row { topdown: true })
                    || above == (Above::Row { topdown: false }) && !line.is_topdown()
                {
                    self.builder.amend(line.running, line.variance);
                    self.builder.point(line.point);
                }
            }
            Kind::Labelled(label) => {
                self.builder.label(Some(label));
                self.above = Above::Closed;
            }
            Kind::Row(..) | Kind::Broken if in_block || !self.builder.is_empty() => {
                self.builder.unreadable(text);
                self.above = Above::Closed;
                return true;
            }
            // Among rows, whatever starts with a number was one.
            Kind::Other
                if in_block
                    && above != Above::Other
                    && text.trim_start().starts_with(|c: char| c.is_ascii_digit()) =>
            {
                self.builder.unreadable(text);
                self.above = Above::Closed;
                return true;
            }
            _ => return false,
        }
        if let Some(metric) = line.metric {
            (self.builder).printed(Format::PerfText, line.time, &line.spot, metric);
        }
        true
    }

    /// Reads the loose lines as rows.
    fn take_loose(&mut self) {
        let (loose, line) = (std::mem::take(&mut self.loose), self.builder.line);
        if std::mem::take(&mut self.loose_is_sure) {
            self.builder.close();
            for (number, text) in loose {
                self.builder.line = number;
                self.text_row(&text, true);
            }
            self.builder.line = line;
        }
    }

    fn drop_loose(&mut self) {
        let loose = std::mem::take(&mut self.loose);
        if let (true, Some((line, text))) = (std::mem::take(&mut self.loose_is_sure), loose.first())
        {
            let message = format!(
                "Line {line} looks like a row but is in no ‘{BANNER}s’ block, so it and any like it are taken as the program's own output: “{}”.",
                excerpt(text)
            );
            self.builder.note("loose", Severity::Info, message);
        }
    }

    /// Takes what can be learnt from a line that is no row.
    fn aside(&mut self, text: &str) {
        let trimmed = text.trim();
        if let Some(cpuid) = trimmed.strip_prefix("Using CPUID ") {
            self.builder.dump.cpuid = Some(cpuid.into());
        } else if [
            "processor",
            "CPU implementer",
            "CPU variant",
            "CPU part",
            "CPU revision",
        ]
        .iter()
        .any(|key| trimmed.starts_with(key))
        {
            self.cpuinfo.extend([trimmed, "\n"]);
        } else if let Some(seconds) = trimmed.strip_prefix("Count interval,") {
            self.wperf_step = number::nanoseconds(seconds.trim_end_matches(','));
        } else if let Some(timeline) =
            wperf::Timeline::start(text, self.wperf_step, &mut self.builder)
        {
            self.section = Section::Wperf(timeline);
        } else if let Some(columns) = topdown::Columns::start(text) {
            self.section = Section::Topdown(columns);
        } else if wperf_text::is_header(text) {
            self.section = Section::WperfText(wperf_text::Tables::default());
        } else if !matches!(self.section, Section::TopdownText(_))
            && topdown_text::Report::starts(text)
        {
            let mut report = topdown_text::Report::default();
            self.builder.close();
            report.line(text, &mut self.builder);
            self.section = Section::TopdownText(report);
        } else if let Some(warning) = self.complaints.line(self.builder.line, text) {
            self.builder.note("complaint", Severity::Warning, warning);
        }
    }

    pub fn finish(mut self) -> Result<Dump, Error> {
        self.json.flush(false, "", &mut self.builder);
        self.end_table();
        if self.builder.is_empty() && self.complaints.other_output().is_none() {
            self.take_loose();
        } else {
            self.drop_loose();
        }
        let midrs = Midr::from_cpuinfo(&self.cpuinfo);
        if self.builder.is_empty() {
            let unreadable = self.builder.unreadable.into_iter().next();
            let error = (self.complaints.other_output())
                .or(unreadable.map(|(line, quote)| Error::Unreadable { line, quote }))
                .or_else(|| self.complaints.error());
            return Err(match error {
                Some(error) => error,
                None if self.saw_banner => Error::NoRows,
                None if !midrs.is_empty() => Error::Cpuinfo(midrs),
                None => Error::NotADump,
            });
        }
        let mut dump = self.builder.finish();
        if dump.midrs.is_empty() {
            dump.midrs = midrs;
        }
        if dump.format == Format::Simpleperf {
            simpleperf::merge_intervals(&mut dump);
            simpleperf::scale(&mut dump);
        }
        Ok(dump)
    }
}

/// perf colours some metrics, and a terminal's log keeps the escapes.
fn without_colours(text: &str) -> Cow<'_, str> {
    match text.split_once('\x1b') {
        None => text.into(),
        Some((first, rest)) => {
            let plain = rest.split('\x1b').map(|piece| {
                piece
                    .split_once(|c: char| c.is_ascii_alphabetic())
                    .map_or("", |(_, after)| after)
            });
            [first].into_iter().chain(plain).collect::<String>().into()
        }
    }
}

/// Mail and chat pad columns with no-break spaces. One between two digits groups them, and stays.
fn with_plain_spaces(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.is_ascii() {
        return text;
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let plain = |(at, c): (usize, char)| match c {
        '\u{a0}' if !(text[..at].ends_with(is_digit) && text[at + 2..].starts_with(is_digit)) => {
            ' '
        }
        _ => c,
    };
    text.char_indices().map(plain).collect::<String>().into()
}
