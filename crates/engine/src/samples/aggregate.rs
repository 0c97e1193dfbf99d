//! What a pass over the samples makes.

use units::Span;

use super::rows::Rows;
use crate::cache::Cached;

/// The value holds the tables that the pass looks things up in, and never changes. What changes is a `Partial`.
///
/// Partials of adjacent chunks merge, so a pass can be cut anywhere. Rankings and percentiles belong in `finish`.
pub trait Aggregate {
    type Partial: Send + 'static;
    type Output: Cached;

    /// Whether a partial forgets some of what it is given, so that the result depends on where the pass is cut.
    /// It is then cut at the same places, however many threads there are.
    const IS_CAPPED: bool = false;

    fn start(&self) -> Self::Partial;

    fn add(&self, partial: &mut Self::Partial, rows: Rows);

    /// [`Self::add`], in a form that threads can share. Without it, the pass is not cut.
    fn adder(&self) -> Option<impl Fn(&mut Self::Partial, Rows) + Sync> {
        None::<fn(&mut Self::Partial, Rows)>
    }

    /// `later` has the rows that follow those of `partial` in the file.
    fn merge(&self, partial: &mut Self::Partial, later: Self::Partial);

    fn finish(&self, partial: Self::Partial) -> Self::Output;

    /// Chunks that lie outside this are skipped.
    fn span(&self) -> Option<Span> {
        None
    }

    /// The same pass, of whose result only what `finish` makes is kept.
    fn then<T: Cached>(self, finish: impl Fn(Self::Output) -> T) -> impl Aggregate<Output = T>
    where
        Self: Sized,
    {
        Then(self, finish)
    }
}

struct Then<A, F>(A, F);

impl<A: Aggregate, T: Cached, F: Fn(A::Output) -> T> Aggregate for Then<A, F> {
    type Partial = A::Partial;
    type Output = T;

    const IS_CAPPED: bool = A::IS_CAPPED;

    fn start(&self) -> A::Partial {
        self.0.start()
    }

    fn add(&self, partial: &mut A::Partial, rows: Rows) {
        self.0.add(partial, rows);
    }

    fn adder(&self) -> Option<impl Fn(&mut A::Partial, Rows) + Sync> {
        self.0.adder()
    }

    fn merge(&self, partial: &mut A::Partial, later: A::Partial) {
        self.0.merge(partial, later);
    }

    fn finish(&self, partial: A::Partial) -> T {
        self.1(self.0.finish(partial))
    }

    fn span(&self) -> Option<Span> {
        self.0.span()
    }
}
