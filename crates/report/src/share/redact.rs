//! Taking host names, command lines and directory names out of a report.

use serde_json::Value;

use super::Included;
use crate::{Body, Panel, Private};

/// Advice names files under these, and they are the same on every machine.
const PUBLIC: [&str; 3] = ["/proc/", "/sys/", "/dev/"];
const EXTENSIONS: [&str; 18] = [
    "c", "h", "cc", "hh", "cpp", "hpp", "cxx", "inc", "rs", "go", "S", "s", "f90", "zig", "so",
    "ko", "debug", "data",
];
const SEPARATORS: [char; 2] = ['/', '\\'];

/// Drops the private facts that are not included.
pub fn facts(panels: &mut Vec<Panel>, included: Included) {
    panels.retain_mut(|panel| {
        let (Body::Facts(facts) | Body::Tiles(facts)) = &mut panel.body else {
            return true;
        };
        facts.retain_mut(|fact| match fact.private {
            Some(Private::Host) => included.host,
            Some(Private::Command) => {
                if !included.directories {
                    fact.value = command(&fact.value);
                }
                included.commands
            }
            None => true,
        });
        !facts.is_empty()
    });
}

fn file_name(path: &str) -> &str {
    path.rsplit(SEPARATORS).next().unwrap_or(path)
}

/// In a command, every word with a slash is a path, except the events.
fn command(line: &str) -> String {
    let mut previous = "";
    let word = |word| {
        let is_event = matches!(std::mem::replace(&mut previous, word), "-e" | "--event");
        let (option, value) = word.split_at(match word.find('=') {
            Some(at) if !word[..at].contains(SEPARATORS) => at + 1,
            _ => 0,
        });
        match file_name(value) {
            _ if is_event || option == "--event=" => word.to_owned(),
            "" if !value.is_empty() => format!("{option}…"),
            name => format!("{option}{name}"),
        }
    };
    line.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// Shortens paths to their file's name.
pub struct Directories {
    /// The paths of the capture and the drop that cannot be told from prose by their looks, longest first.
    known: Vec<String>,
}

impl Directories {
    pub fn new(mut known: Vec<String>) -> Self {
        let plain = Self { known: Vec::new() };
        let is_missed =
            |path: &str| plain.shorten(&format!(" {path}"), false)[1..] != *file_name(path);
        known.retain(|path| !is_public(path) && is_missed(path));
        known.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        known.dedup();
        Self { known }
    }

    /// Works on the JSON, so that no text of any view, present or future, is missed.
    pub fn remove(&self, json: &mut Value, in_listing: bool) {
        match json {
            Value::String(text) if text.contains(SEPARATORS) => {
                *text = self.shorten(text, in_listing);
            }
            Value::Array(items) => items.iter_mut().for_each(|it| self.remove(it, in_listing)),
            Value::Object(fields) => {
                let is_code = fields.get("kind").is_some_and(|kind| kind == "Code");
                let columns = fields.get("columns").and_then(Value::as_array);
                let has_source = columns
                    .into_iter()
                    .flatten()
                    .any(|it| it["title"] == "Source");
                for value in fields.values_mut() {
                    self.remove(value, in_listing || is_code || has_source);
                }
            }
            _ => {}
        }
    }

    /// In a listing, `box.w/box.h` is a division.
    fn shorten(&self, text: &str, in_listing: bool) -> String {
        let mut text = text.to_owned();
        for path in &self.known {
            if text.contains(path.as_str()) {
                text = text.replace(path.as_str(), file_name(path));
            }
        }
        // A text that is one path may have spaces in it.
        if is_absolute(&text) && !text.contains(": ") && !text.contains('\n') {
            return file_name(&text).to_owned();
        }
        let is_break =
            |letter: char| letter.is_whitespace() || "\"'`()[]<>=,;“”‘’".contains(letter);
        let piece = |piece: &str| {
            let word = piece.trim_end_matches(is_break);
            let is_path = is_absolute(word) || !in_listing && is_relative(word);
            if is_path { file_name(piece) } else { piece }.to_owned()
        };
        text.split_inclusive(is_break).map(piece).collect()
    }
}

fn is_public(path: &str) -> bool {
    PUBLIC.iter().any(|prefix| path.starts_with(prefix)) && !path.starts_with("/dev/shm/")
}

fn is_absolute(word: &str) -> bool {
    let starts_name =
        |rest: &str| rest.starts_with(|it: char| it.is_alphanumeric() || "._".contains(it));
    let rooted = word
        .strip_prefix('/')
        .filter(|rest| starts_name(rest) && rest.contains('/'));
    let has_drive = word.get(1..3) == Some(":\\");
    let is_dotted = ["~/", "./", "../"]
        .iter()
        .any(|start| word.starts_with(start));
    rooted.is_some() && !is_public(word) || has_drive || is_dotted
}

/// Such as `src/kernels.c:12`.
fn is_relative(word: &str) -> bool {
    let name = file_name(word).split(':').next().unwrap_or_default();
    let mut parts = name.split('.').skip(1);
    !is_public(word) && parts.any(|part| EXTENSIONS.contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_directories() {
        let directories = Directories::new(vec!["my builds/out/app".to_owned()]);
        for (text, shortened) in [
            ("/home/kim/new work/a.c:12", "a.c:12"),
            (
                "/opt/x/libm.so.6: matched by name",
                "libm.so.6: matched by name",
            ),
            ("Used my builds/out/app for it", "Used app for it"),
            ("inlined (src/deep/loop.rs:7).", "inlined (loop.rs:7)."),
            ("in C:\\Users\\kim\\app.exe", "in app.exe"),
            ("ran “../tools/bench” twice", "ran “bench” twice"),
        ] {
            assert_eq!(directories.shorten(text, false), shortened);
        }
    }

    #[test]
    fn other_slashes_stay() {
        let directories = Directories::new(vec!["/proc/kallsyms".to_owned()]);
        for text in [
            "arm_spe_0/ts_enable=1,jitter=1/u",
            "Gather/scatter",
            "STALL_BACKEND / CPU_CYCLES",
            "Drop a copy of /proc/kallsyms.",
            "ld1w {z0.s}, p0/z, [x1]",
            "// a comment /* and another */",
            "operator/(int)",
        ] {
            assert_eq!(directories.shorten(text, false), text);
        }
        assert_eq!(directories.shorten("box.w/box.h", true), "box.w/box.h");
    }

    #[test]
    fn a_command_keeps_its_events() {
        assert_eq!(
            command("/usr/bin/perf record -e arm_spe// --output=out/a/ build/fast/app n=3"),
            "perf record -e arm_spe// --output=… app n=3"
        );
    }
}
