//! The one call that a view has chosen.

use engine::Calls;
use pt::{Bucket, WholeCall};
use report::{Link, Span, parameter};

use crate::params::Params;

/// The view's `call`: a thread's number and a span, as in `2:1200-1850`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ChosenCall {
    pub thread: u32,
    pub span: Span,
}

impl ChosenCall {
    pub fn of(trace: &Calls, params: &Params) -> Option<Self> {
        let (thread, span) = params.view.get(parameter::CALL)?.split_once(':')?;
        let (start, end) = span.split_once('-')?;
        let thread = thread
            .parse()
            .ok()
            .filter(|&thread| (thread as usize) < trace.threads().len())?;
        let span = Span(start.parse().ok()?, end.parse().ok()?);
        (span.0 <= span.1 && span.1 <= trace.axis.len).then_some(Self { thread, span })
    }

    pub fn slowest(bucket: &Bucket) -> Self {
        Self {
            thread: bucket.thread,
            span: Span(bucket.slowest.start, bucket.slowest.end),
        }
    }

    pub fn whole(call: &WholeCall) -> Self {
        Self {
            thread: call.thread,
            span: Span(call.time.start, call.time.end),
        }
    }

    pub fn link(self) -> Link {
        Link::to(parameter::CALL, format!("{}:{}", self.thread, self.span))
    }

    /// Chooses it, and zooms to it with some of its surroundings.
    pub fn reveal(self) -> Link {
        let margin = self.span.len() / 8 + 2;
        self.link().and(parameter::FIRST_THREAD, self.thread).and(
            parameter::ZOOM,
            Span(self.span.0.saturating_sub(margin), self.span.1 + margin),
        )
    }
}
