//! A flame graph or chart with fewer frames, and the same meaning.
//!
//! An empty place means that nothing ran there. So frames that go leave a crowd, and time that is not stored is marked.

use std::cmp::Reverse;

use crate::{Flame, FlameTrack, Frame, Look, Span, format, order};

/// Frames this far apart, as a part of the whole width, first join one crowd.
const NEAR: u64 = 256;

/// A frame's track, and its place there.
type Id = (usize, usize);

fn contains(outer: &Frame, inner: &Frame) -> bool {
    outer.span.0 <= inner.span.0 && inner.span.1 <= outer.span.1
}

/// Keeps the marked frame's track and then the busiest, in their order.
pub fn tracks(flame: &mut Flame, most: usize) {
    let span = flame.span;
    let rank = |track: &FlameTrack| {
        let time = |pick: fn(&Frame) -> bool| -> u64 {
            let frames = track.frames.iter().filter(|it| pick(it));
            let seen = frames.filter_map(|it| it.span.within(span));
            seen.map(Span::len).fold(0, u64::saturating_add)
        };
        let busy = time(|it| it.depth == 0).saturating_sub(time(|it| it.look == Look::Gap));
        Reverse((track.frames.iter().any(|it| it.look == Look::Marked), busy))
    };
    let mut tracks: Vec<_> = flame.tracks.drain(..).enumerate().collect();
    tracks.sort_by_cached_key(|(_, track)| rank(track));
    tracks.truncate(most);
    order::sort_by_key(&mut tracks, |(at, _)| *at);
    flame
        .tracks
        .extend(tracks.into_iter().map(|(_, track)| track));
}

/// The frames that stay as they are: the marked one, the widest gaps of each kind, and then the widest of all.
fn chosen(flame: &Flame, most: usize) -> Vec<Vec<bool>> {
    let frame = |(track, at): Id| &flame.tracks[track].frames[at];
    let tracks = flame.tracks.iter().enumerate();
    let mut ids: Vec<Id> = tracks
        .flat_map(|(track, it)| (0..it.frames.len()).map(move |at| (track, at)))
        .collect();
    let width = |id: Id| frame(id).span.within(flame.span).map_or(0, Span::len);
    order::sort_by_key(&mut ids, |&id| (Reverse(width(id)), frame(id).depth));
    let with = |look: Look| {
        ids.iter()
            .copied()
            .filter(move |&id| frame(id).look == look)
    };

    // A short loss comes before the second of many long waits.
    let mut seen = std::collections::BTreeMap::<&str, usize>::new();
    let mut gaps: Vec<Id> = with(Look::Gap).collect();
    gaps.sort_by_cached_key(|&id| {
        *seen
            .entry(&frame(id).name)
            .and_modify(|it| *it += 1)
            .or_insert(0)
    });
    gaps.truncate(seen.len().max(most / 3));

    let tracks = flame.tracks.iter();
    let mut is_kept: Vec<_> = tracks.map(|it| vec![false; it.frames.len()]).collect();
    let mut room = most;
    for (track, at) in with(Look::Marked).chain(gaps).chain(ids.iter().copied()) {
        if room > 0 && !std::mem::replace(&mut is_kept[track][at], true) {
            room -= 1;
        }
    }
    is_kept
}

/// Neighbours of one depth and one caller that are drawn as one.
struct Crowd {
    depth: u16,
    span: Span,
    /// The widths of its gaps, and of its other frames.
    gaps: u64,
    calls: u64,
}

impl Crowd {
    fn frame(&self) -> Frame {
        let share = |part| format::share(part, self.span.len());
        let mut tip = format!("They fill {} of this width", share(self.calls + self.gaps));
        if self.gaps > 0 {
            tip += &format!(", and gaps alone {}", share(self.gaps));
        }
        let (name, look) = match self.gaps > self.span.len() / 2 {
            true => ("[mostly gaps]", Look::Gap),
            false => ("[narrower frames]", Look::Crowd),
        };
        Frame {
            span: self.span,
            depth: self.depth,
            name: name.to_owned(),
            tip,
            look,
            ..Frame::default()
        }
    }
}

/// Crowds for the frames that go and would leave a hole: those at the top, under a kept frame, or over the marked one.
/// The frames are in order of depth, and then of time.
fn crowds(frames: &[Frame], is_kept: &[bool], near: u64) -> Vec<Crowd> {
    let marked: Vec<_> = frames.iter().filter(|it| it.look == Look::Marked).collect();
    let caller = |frame: &Frame| {
        let above = (frame.depth.checked_sub(1)?, frame.span.0);
        let at = frames
            .partition_point(|it| (it.depth, it.span.0) <= above)
            .checked_sub(1)?;
        (frames[at].depth == above.0 && frames[at].span.1 > frame.span.0).then_some(at)
    };
    let (mut crowds, mut open) = (Vec::<Crowd>::new(), None);
    for (frame, &stays) in frames.iter().zip(is_kept) {
        let caller = caller(frame);
        let holds_marked = || {
            marked
                .iter()
                .any(|it| it.depth > frame.depth && contains(frame, it))
        };
        if stays || caller.is_some_and(|at| !is_kept[at]) && !holds_marked() {
            open = None;
            continue;
        }
        let joins = open.replace((frame.depth, caller)) == Some((frame.depth, caller));
        if !crowds
            .last()
            .is_some_and(|it| joins && frame.span.0.saturating_sub(it.span.1) <= near)
        {
            crowds.push(Crowd {
                depth: frame.depth,
                span: frame.span,
                gaps: 0,
                calls: 0,
            });
        }
        if let Some(crowd) = crowds.last_mut() {
            crowd.span.1 = crowd.span.1.max(frame.span.1);
            match frame.look {
                Look::Gap => crowd.gaps += frame.span.len(),
                _ => crowd.calls += frame.span.len(),
            }
        }
    }
    crowds
}

/// Leaves about `most` frames, and returns whether any went.
pub fn frames(flame: &mut Flame, most: usize) -> bool {
    if flame.tracks.iter().map(|it| it.frames.len()).sum::<usize>() <= most {
        return false;
    }
    for track in &mut flame.tracks {
        order::sort_by_key(&mut track.frames, |it| (it.depth, it.span.0));
    }
    let (is_kept, mut near) = (
        chosen(flame, most * 2 / 3),
        (flame.span.len() / NEAR).max(1),
    );
    let all_crowds = loop {
        let tracks = flame.tracks.iter().zip(&is_kept);
        let all: Vec<_> = tracks
            .map(|(track, kept)| crowds(&track.frames, kept, near))
            .collect();
        // Beyond this distance, a crowd would cover a pause that the eye should see.
        if all.iter().map(Vec::len).sum::<usize>() <= most / 2 || near >= flame.span.len() / 16 {
            break all;
        }
        near *= 2;
    };
    for ((track, is_kept), crowds) in flame.tracks.iter_mut().zip(is_kept).zip(all_crowds) {
        let mut is_kept = is_kept.into_iter();
        track.frames.retain(|_| is_kept.next() == Some(true));
        track.frames.extend(crowds.iter().map(Crowd::frame));
    }
    true
}

/// Fits a stored chart to a zoom. What lies outside the sender's zoom was never stored.
pub fn show(flame: &mut Flame, zoom: Span) {
    let stored = flame.span;
    let outside = [Span(zoom.0, stored.0), Span(stored.1, zoom.1)];
    let outside: Vec<Span> = outside.iter().filter_map(|it| it.within(zoom)).collect();
    for track in flame.tracks.iter_mut().filter(|_| !outside.is_empty()) {
        track.frames.retain_mut(|frame| {
            let inside = frame.span.within(stored);
            frame.span = inside.unwrap_or_default();
            inside.is_some()
        });
        track.frames.extend(outside.iter().map(|&span| Frame {
            span,
            name: "[not in this report]".to_owned(),
            tip: "The report holds the calls of the sender's zoom only".to_owned(),
            look: Look::Gap,
            ..Frame::default()
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(name: &str, depth: u16, span: Span, look: Look) -> Frame {
        let name = name.to_owned();
        Frame {
            span,
            depth,
            name,
            look,
            ..Frame::default()
        }
    }

    /// One thread waits. The other makes 500 equal calls in the first half, with one short loss and one marked call.
    fn chart() -> Flame {
        let whole = Span(0, 10_000);
        let waiting = vec![frame("[not traced]", 0, whole, Look::Gap)];
        let call = |at: u64| match (at, Span(10 * at, 10 * at + 9)) {
            (100, span) => frame("[overflow]", 1, Span(span.0, span.0 + 2), Look::Gap),
            (300, span) => frame("chosen", 1, Span(span.0, span.0 + 3), Look::Marked),
            (_, span) => frame("step", 1, span, Look::Plain),
        };
        let busy = [frame("main", 0, whole, Look::Plain)]
            .into_iter()
            .chain((0..500).map(call));
        let track = |frames| FlameTrack {
            name: String::new(),
            frames,
        };
        Flame {
            timed: true,
            span: whole,
            tracks: vec![track(waiting), track(busy.collect())],
            ..Flame::default()
        }
    }

    #[test]
    fn few_frames_keep_the_chosen_call_the_gaps_and_what_was_busy() {
        let mut flame = chart();
        assert!(frames(&mut flame, 8));
        let kept = &flame.tracks[1].frames;
        assert!(kept.len() <= 10, "{kept:?}");
        for name in ["main", "chosen", "[overflow]"] {
            assert!(kept.iter().any(|it| it.name == name), "{name}");
        }
        let is_covered = |time: u64| {
            let mut calls = kept.iter().filter(|it| it.depth == 1);
            calls.any(|it| (it.span.0..it.span.1).contains(&time))
        };
        assert!((0..500).all(|at| is_covered(10 * at + 1)));
        assert!(!(500..1000).any(|at| is_covered(10 * at + 1)));
    }

    #[test]
    fn a_waiting_thread_goes_first() {
        let mut flame = chart();
        flame.tracks[1].frames.retain(|it| it.look != Look::Marked);
        tracks(&mut flame, 1);
        assert_eq!(flame.tracks[0].frames[0].name, "main");
    }

    #[test]
    fn time_outside_the_stored_zoom_is_marked() {
        let mut flame = Flame {
            span: Span(2000, 3000),
            ..chart()
        };
        show(&mut flame, Span(0, 10_000));
        let top = flame.tracks[1].frames.iter().filter(|it| it.depth == 0);
        let top: Vec<_> = top.map(|it| (it.span, it.look)).collect();
        let unknown = |start, end| (Span(start, end), Look::Gap);
        assert_eq!(
            top,
            [
                (Span(2000, 3000), Look::Plain),
                unknown(0, 2000),
                unknown(3000, 10_000)
            ]
        );
    }
}
