//! What is known about an Arm core's PMU, looked up by its MIDR.
//!
//! The facts are text files in `data/`, compiled in and parsed on first use.

mod cores;
mod midr;

pub use cores::{Core, cores};
pub use midr::{Midr, MidrError, Revision};

/// The lines of a data file that are neither blank nor comments.
fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}
