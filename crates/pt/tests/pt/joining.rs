//! From the pieces of a buffer to one stream.

use pt::Joiner;
use pt::Packet::*;

use super::*;

fn join(pieces: &[(u64, &str)], snapshot: bool, losses: &[u64]) -> Vec<Packet> {
    let mut joiner = Joiner::default();
    for (position, text) in pieces {
        joiner.begin(*position, 0, snapshot).unwrap();
        joiner.push(&bytes(text)).unwrap();
    }
    let packets = read(&joiner.finish(losses).unwrap(), Settings::default())
        .into_iter()
        .map(|(packet, _)| packet);
    packets
        .filter(|packet| !matches!(packet, Psb | PsbEnd))
        .collect()
}

#[test]
fn padding_does_not_break_a_packet() {
    assert_eq!(
        join(
            &[(0, "PSB PSBEND 59 00 00 00 00 00"), (19, "07")],
            false,
            &[]
        ),
        [Mtc(7)]
    );
}

#[test]
fn a_jump_or_a_full_buffer_is_a_loss() {
    let pieces = |position| {
        [
            (0, "PSB PSBEND 59 01"),
            (position, "59 02 PSB PSBEND 59 03"),
        ]
    };
    assert_eq!(join(&pieces(20), false, &[]), [Mtc(1), Mtc(2), Mtc(3)]);
    assert_eq!(join(&pieces(64), false, &[]), [Mtc(1), Lost, Mtc(3)]);
    assert_eq!(join(&pieces(20), false, &[20]), [Mtc(1), Lost, Mtc(3)]);
}

#[test]
fn snapshots_lose_their_overlap_whether_or_not_the_file_names_them() {
    let (first, second) = (
        "PSB TSC:1 PSBEND PSB TSC:2 PSBEND 59 01 00 00",
        "23 PSB TSC:2 PSBEND 59 01 59 02",
    );
    for flagged in [true, false] {
        assert_eq!(
            join(&[(0, first), (25, second)], flagged, &[]),
            [Tsc(1), Tsc(2), Mtc(1), Mtc(2)]
        );
    }
    assert_eq!(
        join(&[(0, first), (0, first)], true, &[]),
        [Tsc(1), Tsc(2), Mtc(1)]
    );
    assert_eq!(
        join(&[(0, first), (56, "06 PSB TSC:9 PSBEND")], true, &[]),
        [Tsc(1), Tsc(2), Mtc(1), Lost, Tsc(9)]
    );
}

#[test]
fn a_long_stream_is_the_same_in_any_pieces() {
    let period = [
        bytes("PSB PSBEND 19 00 00 00 00 00 02 82 PSB PSBEND"),
        bytes("TIP:1234 06").repeat(3001),
    ]
    .concat();
    let whole = period.repeat(90);
    for size in [4093, 1 << 22] {
        let mut joiner = Joiner::default();
        whole
            .chunks(size)
            .for_each(|piece| joiner.push(piece).unwrap());
        let stream = joiner.finish(&[]).unwrap();
        assert_eq!(
            (stream.size(), read(&stream, Settings::default()).len()),
            (whole.len() as u64, 90 * 6007)
        );
    }
}
