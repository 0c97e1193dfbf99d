//! Plain values that every layer shares, from the decoders to the page.
//!
//! Links and report files store them: a field or variant may be added, with a default, but never renamed or removed.

mod axis;
mod diagnostic;
pub mod format;
pub mod order;
mod role;

pub use axis::{Axis, Bins, Span, TimeUnit};
pub use diagnostic::{Diagnostic, Severity};
pub use role::Role;

/// A share or a mean of fewer samples than this is uncertain.
pub const FEW_SAMPLES: u64 = 20;
