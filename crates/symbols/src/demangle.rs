//! Itanium C++ and Rust (legacy and v0) names.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::DemangleOptions;

/// Substitutions let a short name expand exponentially, so longer results stay mangled.
const LONGEST: usize = 16 * 1024;

/// The name as `perf report` shows it: no parameters, return type, clone suffix or Rust hash.
pub fn demangle(mangled: &str) -> Cow<'_, str> {
    expand(mangled, false)
}

/// The name with the parameters and clone suffix that tell C++ overloads apart.
pub fn signature(mangled: &str) -> Cow<'_, str> {
    expand(mangled, true)
}

fn expand(mangled: &str, whole: bool) -> Cow<'_, str> {
    if !mangled.starts_with("_Z") && !mangled.starts_with("_R") {
        return mangled.into();
    }
    // `@plt` and `@@VERSION` are the linker's additions.
    let (name, tail) = mangled.split_at(mangled.find('@').unwrap_or(mangled.len()));
    match rust(name).or_else(|| cpp(name, whole)) {
        Some(text) => (text + tail).into(),
        None => mangled.into(),
    }
}

fn rust(name: &str) -> Option<String> {
    // A legacy name is also valid C++; its hash gives it away.
    if name.starts_with("_Z") && !name.contains("17h") {
        return None;
    }
    let mut text = Bounded::default();
    fmt::write(
        &mut text,
        format_args!("{:#}", rustc_demangle::try_demangle(name).ok()?),
    )
    .ok()?;
    Some(text.0)
}

fn cpp(name: &str, whole: bool) -> Option<String> {
    let mut options = DemangleOptions::new().no_return_type();
    let mut name = name;
    if !whole {
        options = options.no_params();
        name = name.split('.').next()?;
    }
    let mut text = Bounded::default();
    cpp_demangle::Symbol::new(name.as_bytes())
        .ok()?
        .structured_demangle(&mut text, &options)
        .ok()?;
    Some(text.0)
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
