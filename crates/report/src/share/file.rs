//! A report file: the page with everything inlined, and a report in an element of its own.
//!
//! The report is base64 there, so none of its text is ever parsed as HTML.

/// The path of the empty report file among a release's assets.
pub const TEMPLATE: &str = "report-file.txt";
/// The `id` of the element that holds the report.
pub const ELEMENT: &str = "auxscope-report";
/// The element starts within so many bytes of a report file's start.
pub const HEAD: usize = 4096;

const TAG_END: &str = "id=\"auxscope-report\">";

/// Puts [`Made::text`](super::Made::text) into the template.
pub fn fill(template: &str, report: &str) -> Option<String> {
    let (before, after) = template.split_once(TAG_END)?;
    Some([before, TAG_END, report, after].concat())
}

/// Whether a file that starts with `head` is a report file.
pub fn recognise(head: &str) -> bool {
    head.trim_start_matches('\u{feff}').starts_with('<') && head.contains(TAG_END)
}

pub(super) fn contents(html: &str) -> &str {
    let rest = html.split_once(TAG_END).map_or(html, |(_, rest)| rest);
    rest.split('<').next().unwrap_or_default()
}
