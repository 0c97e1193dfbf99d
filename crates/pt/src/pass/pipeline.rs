//! A pass on several threads: one follows the code, one dates the steps, and one books them. The ledger hears the
//! same in the same order, so the outcome is the same.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};

pub(super) use rayon::current_num_threads as threads;
use rayon::prelude::*;

use super::follower::Sink;
use super::ledger::{Direct, Ledger};
use crate::flow::{Decoder, Steps};
use crate::{Stream, Survey, Timer, Turn};

/// Enough steps to pay for waking a thread, and few enough to stay in the cache.
const PARCEL_STEPS: usize = 1 << 13;
const PARCEL_ITEMS: usize = 256;
/// So many parcels may wait for each thread.
const QUEUE: usize = 8;

enum Item {
    Batch(usize, Turn, Steps),
    Checkpoint(Vec<Decoder>, u64),
}

type Parcel = Vec<Item>;

struct Packer {
    parcel: Parcel,
    steps: usize,
    full: SyncSender<Parcel>,
    /// The room of batches that have been booked comes back.
    booked: Receiver<Vec<Steps>>,
    spare: Vec<Steps>,
}

impl Packer {
    fn send(&mut self) {
        // Only a panic stops the other threads, and their scope passes that on.
        _ = self.full.send(std::mem::take(&mut self.parcel));
        self.spare.extend(self.booked.try_iter().flatten());
        self.steps = 0;
    }
}

impl Sink for Packer {
    fn batch(&mut self, stream: usize, turn: Turn, steps: &mut Steps) {
        let steps = std::mem::replace(steps, self.spare.pop().unwrap_or_default());
        self.steps += steps.steps.len();
        self.parcel.push(Item::Batch(stream, turn, steps));
        if self.steps >= PARCEL_STEPS || self.parcel.len() >= PARCEL_ITEMS {
            self.send();
        }
    }

    fn checkpoint(&mut self, decoders: Vec<Decoder>, decoded: u64) {
        self.parcel.push(Item::Checkpoint(decoders, decoded));
    }
}

fn date(mut parcel: Parcel, timer: &Timer) -> Parcel {
    for item in &mut parcel {
        if let Item::Batch(.., steps) = item {
            steps.date(timer);
        }
    }
    parcel
}

fn book(parcel: Parcel, ledger: &mut Ledger) -> Vec<Steps> {
    let mut room = Vec::with_capacity(parcel.len());
    for item in parcel {
        match item {
            Item::Checkpoint(decoders, decoded) => ledger.checkpoint(decoders, decoded),
            Item::Batch(stream, turn, steps) => {
                ledger.book(stream, turn, &steps);
                room.push(steps);
            }
        }
    }
    room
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

/// Runs `follow` here. The other stages wait for each other, which jobs in rayon's pool must not, so each has a
/// thread of its own. With two threads, the ledger's also dates.
pub(super) fn run<T>(
    timer: &Timer,
    ledger: &mut Ledger,
    follow: impl FnOnce(&mut dyn Sink) -> T,
) -> T {
    if threads() == 1 {
        return follow(&mut Direct(timer, ledger));
    }
    let ((full, mut waiting), (room, booked)) = (sync_channel(QUEUE), channel());
    let has_dater = threads() > 2;
    std::thread::scope(|scope| {
        if has_dater {
            let (dated, next) = sync_channel(QUEUE);
            let undated = std::mem::replace(&mut waiting, next);
            scope.spawn(move || {
                undated
                    .iter()
                    .try_for_each(|it| dated.send(date(it, timer)))
                    .is_ok()
            });
        }
        scope.spawn(move || {
            for parcel in waiting {
                let parcel = if has_dater {
                    parcel
                } else {
                    date(parcel, timer)
                };
                _ = room.send(book(parcel, ledger));
            }
        });
        let mut packer = Packer {
            parcel: Parcel::new(),
            steps: 0,
            full,
            booked,
            spare: Vec::new(),
        };
        let outcome = follow(&mut packer);
        packer.send();
        outcome
    })
}
