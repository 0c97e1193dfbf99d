//! A pass on two threads: one follows the code, and one dates the steps and books them. The ledger hears the same in
//! the same order, so the outcome is the same.
//!
//! Steps cross between the cores only in large copies. Writing them one by one to memory that the other core has
//! read would wait for each cache line.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};

pub(super) use rayon::current_num_threads as threads;
use rayon::prelude::*;

use super::follower::Sink;
use super::ledger::{Direct, Ledger};
use crate::flow::{Decoder, Steps};
use crate::{Stream, Survey, Timer, Turn};

/// Enough steps to pay for waking a thread.
const PARCEL_STEPS: usize = 1 << 14;
const PARCEL_ITEMS: usize = 1 << 10;
/// So many parcels may wait.
const QUEUE: usize = 8;

enum Item {
    /// With its end in the parcel's steps.
    Batch(usize, Turn, (usize, usize)),
    Checkpoint(Vec<Decoder>, u64),
}

#[derive(Default)]
struct Parcel {
    items: Vec<Item>,
    steps: Steps,
}

impl Parcel {
    /// It is empty afterwards. Each batch passes through `room`.
    fn deliver(&mut self, room: &mut Steps, to: &mut Direct) {
        let mut start = (0, 0);
        for item in self.items.drain(..) {
            match item {
                Item::Checkpoint(decoders, decoded) => to.checkpoint(decoders, decoded),
                Item::Batch(stream, turn, end) => {
                    room.clear();
                    room.append(&self.steps, std::mem::replace(&mut start, end)..end);
                    to.batch(stream, turn, room);
                }
            }
        }
        self.steps.clear();
    }
}

struct Packer {
    parcel: Parcel,
    full: SyncSender<Parcel>,
    empty: Receiver<Parcel>,
}

impl Packer {
    fn send(&mut self) {
        let next = self.empty.try_recv().unwrap_or_default();
        // Only a panic stops the other thread, and its scope passes that on.
        _ = self.full.send(std::mem::replace(&mut self.parcel, next));
    }
}

impl Sink for Packer {
    fn batch(&mut self, stream: usize, turn: Turn, steps: &mut Steps) {
        let Parcel { items, steps: all } = &mut self.parcel;
        all.append(steps, (0, 0)..steps.end());
        items.push(Item::Batch(stream, turn, all.end()));
        if all.steps.len() >= PARCEL_STEPS || items.len() >= PARCEL_ITEMS {
            self.send();
        }
    }

    fn checkpoint(&mut self, decoders: Vec<Decoder>, decoded: u64) {
        self.parcel.items.push(Item::Checkpoint(decoders, decoded));
    }
}

/// Runs `work` here, while other threads survey about `bytes` more, of each stream by its size.
pub(super) fn surveying<T>(
    surveys: &mut [Survey],
    streams: &[Stream],
    bytes: u64,
    work: impl FnOnce() -> T,
) -> T {
    let share = bytes as f64 / streams.iter().map(Stream::size).sum::<u64>().max(1) as f64;
    let advance = |(survey, stream): (&mut Survey, &Stream)| {
        survey.advance(stream, (share * stream.size() as f64).ceil() as u64);
    };
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| surveys.par_iter_mut().zip(streams).for_each(advance));
        work()
    })
}

/// Runs `follow` here. The two stages wait for each other, which jobs in rayon's pool must not, so the other has a
/// thread of its own.
pub(super) fn run<T>(
    timer: &Timer,
    ledger: &mut Ledger,
    follow: impl FnOnce(&mut dyn Sink) -> T,
) -> T {
    let to = &mut Direct(timer, ledger);
    if threads() == 1 {
        return follow(to);
    }
    let ((full, waiting), (booked, empty)) = (sync_channel::<Parcel>(QUEUE), channel());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut room = Steps::default();
            for mut parcel in waiting {
                parcel.deliver(&mut room, to);
                _ = booked.send(parcel);
            }
        });
        let mut packer = Packer {
            parcel: Parcel::default(),
            full,
            empty,
        };
        let outcome = follow(&mut packer);
        packer.send();
        outcome
    })
}
