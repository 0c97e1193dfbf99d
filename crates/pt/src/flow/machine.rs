//! What the decoder asks of the traced machine.

use std::ops::RangeInclusive;

/// Turns TSC values into times, in place.
pub type Timer = dyn Fn(&mut [u64]) + Sync;

/// Says what ran where. Threads, contexts, processes, images and functions are numbers of its choosing, from 0 up with
/// few holes; those of functions start at [`Gap::COUNT`]. Answers must not change from one pass to the next.
///
/// An *image* is a file's code. Its *stated* addresses are runtime addresses minus a load bias.
pub trait Machine {
    /// The time at a TSC value. It never decreases.
    fn time(&self, ticks: u64) -> u64;

    /// [`Self::time`] for many values at once, and for other threads.
    fn timer(&self) -> Box<Timer>;

    /// Who owns a stream at a time. The time is `u64::MAX` in a trace without one. Between two threads' turns,
    /// a trace that is still `on` belongs to the earlier, and one that is about to start to the later.
    fn turn(&mut self, stream: usize, time: u64, on: bool) -> Turn;

    /// The image at a runtime address. It may be one without code.
    fn locate(&mut self, process: u32, address: u64, time: u64) -> Place;

    /// Whether the recording's address filters stop tracing at a branch between these runtime addresses.
    fn leaves_filter(&mut self, _process: u32, _from: u64, _to: u64, _time: u64) -> bool {
        false
    }

    /// The bytes from a stated address on.
    fn code(&mut self, image: u32, address: u64) -> Option<&[u8]>;

    /// The function at a stated address. Where there is no code or no name, one stands for the whole image.
    fn function(&mut self, image: u32, address: u64) -> Function;
}

/// A thread's stay on a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Each has a call stack, which follows it from CPU to CPU.
    pub thread: u32,
    /// The thread on this stream, under its present name. A [`Window`](crate::Window) picks and splits by it.
    pub context: u32,
    /// Its address space.
    pub process: u32,
    /// When to ask again.
    pub until: u64,
}

/// The answer of [`Machine::locate`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The image.
    pub image: u32,
    /// Runtime minus stated address, wrapping.
    pub bias: u64,
    /// Times at which the answer is the same.
    pub valid: RangeInclusive<u64>,
}

/// The answer of [`Machine::function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    /// The function.
    pub id: u32,
    /// What the address is to it.
    pub role: Role,
    /// The stated address at which another function may begin.
    pub end: u64,
}

/// What an address is to its function, which tells a tail call from a `longjmp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not its first instruction.
    Inside,
    /// Its first instruction.
    Entry,
    /// Anywhere in a part that the compiler split off another function, such as `parse.cold`.
    Part,
    /// Where a program starts, with an empty stack.
    Start,
    /// There is no symbol to say.
    Unnamed,
}

/// The functions that stand for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Tracing was off, or the thread was on no CPU.
    Off,
    /// The processor dropped packets.
    Overflow,
    /// The recording lacks trace, or it is damaged.
    Lost,
    /// The code and the packets disagree.
    Mismatch,
    /// A compressed return whose call was not seen.
    UnknownReturn,
    /// The parent of functions for whose callers the tree had no more room.
    TreeFull,
}

impl Gap {
    /// All of them, each at the index that is its function's number.
    pub const ALL: [Self; 6] = [
        Self::Off,
        Self::Overflow,
        Self::Lost,
        Self::Mismatch,
        Self::UnknownReturn,
        Self::TreeFull,
    ];
    /// The first number of a real function.
    pub const COUNT: u32 = Self::ALL.len() as u32;
}

/// How often flow was lost, other than by an overflow or lost data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GapCount {
    /// Flow went from known code into missing code.
    pub missing_code: u64,
    /// See [`Gap::UnknownReturn`].
    pub unknown_returns: u64,
    /// See [`Gap::Mismatch`].
    pub mismatches: u64,
    /// The stream and offset of the first mismatch.
    pub first_mismatch: Option<(usize, u64)>,
}

/// What the time axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    /// [`Machine::time`]. Every stream needs a TSC.
    Clock,
    /// Each stream's instructions.
    Instructions,
    /// Each stream's bytes.
    Bytes,
}
