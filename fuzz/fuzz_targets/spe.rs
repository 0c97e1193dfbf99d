//! SPE packets. The fast path, fed in pieces, must agree with the plain decoder.
#![no_main]

use spe::Decoder;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let decode = |mut decoder: Decoder, pieces: std::slice::Chunks<u8>| {
        let mut records = Vec::new();
        pieces.for_each(|piece| decoder.push(piece, &mut |record: &spe::Record| records.push(record.to_owned())));
        decoder.interrupt();
        (records, decoder.losses().clone())
    };
    let reference = decode(Decoder::plain(), data.chunks(usize::MAX));
    assert_eq!(decode(Decoder::new(), fuzz::pieces(data)), reference);
    assert_eq!(decode(Decoder::new(), data.chunks(usize::MAX)), reference);
    spe::sniff(data);
    let words: Vec<_> = data
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u64::from_le_bytes)
        .collect();
    spe::Metadata::parse(&words);
});
