//! A report file: the page with everything inlined, and a report in an element of its own.
//!
//! The report is base64 there, so none of its text is ever parsed as HTML.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;

/// The path of the empty report file among a release's assets.
pub const TEMPLATE: &str = "report-file.txt";
/// The path of the page's wasm there.
pub const WASM: &str = "web_bg.wasm";
/// The `id` of the element that holds the report.
pub const ELEMENT: &str = "auxscope-report";
/// The element starts within so many bytes of a report file's start.
pub const HEAD: usize = 4096;

const TAG_END: &str = "id=\"auxscope-report\">";
const WASM_TAG_END: &str = "id=\"auxscope-page\">";

/// Puts [`Made::text`](super::Made::text) and the page's wasm into the template.
pub fn fill(template: &str, wasm: &[u8], report: &str) -> Option<String> {
    let (before, rest) = template.split_once(TAG_END)?;
    let (between, after) = rest.split_once(WASM_TAG_END)?;
    let mut packed = Vec::new();
    let mut encoder = GzEncoder::new(wasm, Compression::default());
    encoder.read_to_end(&mut packed).ok()?;
    let wasm = STANDARD.encode(packed);
    Some([before, TAG_END, report, between, WASM_TAG_END, &wasm, after].concat())
}

/// Whether a file that starts with `head` is a report file.
pub fn recognise(head: &str) -> bool {
    head.trim_start_matches('\u{feff}').starts_with('<') && head.contains(TAG_END)
}

pub(super) fn contents(html: &str) -> &str {
    let rest = html.split_once(TAG_END).map_or(html, |(_, rest)| rest);
    rest.split('<').next().unwrap_or_default()
}
