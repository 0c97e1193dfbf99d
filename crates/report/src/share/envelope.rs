//! A report's JSON as text that survives a URL: `VERSION.LENGTH.BODY`.
//!
//! The body has LENGTH characters: raw deflate in base64url, then the CRC-32 of the deflated bytes as eight
//! hexadecimal digits. So it ends in nothing that a chat program takes for punctuation.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use super::Error;

pub const VERSION: u32 = 1;

/// The deflate window starts out holding the product's usual words. Released links depend on every byte:
/// other words need another version.
const WORDS: &[u8] = include_bytes!("words-1.txt");
const _: () = assert!(WORDS.len() <= 32 << 10);

const CHECK_DIGITS: usize = 8;

fn check(deflated: &[u8]) -> String {
    let mut crc = Crc::new();
    crc.update(deflated);
    format!("{:08x}", crc.sum())
}

/// A flush ends on a byte, so what follows it is a stream that only lacks its window.
fn deflate(json: &[u8]) -> std::io::Result<Vec<u8>> {
    let level = if json.len() > 1 << 20 { 6 } else { 9 };
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(WORDS)?;
    encoder.flush()?;
    encoder.get_mut().clear();
    encoder.write_all(json)?;
    encoder.finish()
}

pub fn seal(json: &[u8]) -> String {
    let deflated = deflate(json).expect("a vector takes every write");
    let body = URL_SAFE_NO_PAD.encode(&deflated) + &check(&deflated);
    format!("{VERSION}.{}.{body}", body.len())
}

/// The JSON, if it has at most `most` bytes. Line breaks that mail put in, and whatever follows the body, are ignored.
pub fn open(text: &str, most: usize) -> Result<Vec<u8>, Error> {
    let text: String = text.split_whitespace().collect();
    let mut parts = text.splitn(3, '.');
    let mut number = || match parts.next() {
        None | Some("") => Err(Error::CutShort { missing: None }),
        Some(digits) => digits.parse::<u32>().map_err(|_| Error::Damaged),
    };
    match number()? {
        0 => return Err(Error::Damaged),
        VERSION => {}
        newer => return Err(Error::Newer(newer)),
    }
    let length = number()? as usize;
    let rest = parts.next().ok_or(Error::CutShort { missing: None })?;
    let body = rest
        .as_bytes()
        .get(..length)
        .ok_or_else(|| Error::CutShort {
            missing: Some((length - rest.len()) as u64),
        })?;
    let (encoded, digits) = body.split_at(length.saturating_sub(CHECK_DIGITS));
    let deflated = URL_SAFE_NO_PAD.decode(encoded).ok();
    let deflated = deflated.filter(|deflated| check(deflated).as_bytes() == digits);
    inflate(&deflated.ok_or(Error::Damaged)?, most)
}

fn inflate(deflated: &[u8], most: usize) -> Result<Vec<u8>, Error> {
    // The header of a stored block (RFC 1951, 3.2.4), which puts the words in the window.
    let [low, high] = (WORDS.len() as u16).to_le_bytes();
    let header = [0, low, high, !low, !high];
    let mut bytes = Vec::new();
    DeflateDecoder::new(header.chain(WORDS).chain(deflated))
        .take((WORDS.len() + most + 1) as u64)
        .read_to_end(&mut bytes)
        .map_err(|_| Error::Damaged)?;
    bytes.drain(..WORDS.len().min(bytes.len()));
    if bytes.len() > most {
        return Err(Error::TooLarge("bytes"));
    }
    Ok(bytes)
}
