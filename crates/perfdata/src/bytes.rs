//! Integers and strings in either byte order.

use std::borrow::Cow;

/// The byte order of the machine that recorded a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant byte first.
    #[default]
    Little,
    /// Most significant byte first.
    Big,
}

impl ByteOrder {}

/// A borrowed list of 64-bit words, such as a call chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    /// Views words that are stored in `order`.
    pub fn new(words: &'a [[u8; 8]], order: ByteOrder) -> Self {
        Self { words, order }
    }

    /// The words, first to last.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = u64> + DoubleEndedIterator + use<'a> {
        let order = self.order;
        self.words.iter().map(move |&word| match order {
            ByteOrder::Little => u64::from_le_bytes(word),
            ByteOrder::Big => u64::from_be_bytes(word),
        })
    }

    /// One word, if the list is that long.
    pub fn get(&self, index: usize) -> Option<u64> {
        Self::new(self.words.get(index..)?, self.order)
            .iter()
            .next()
    }

    /// The words from one on, as the file has them.
    pub fn bytes_from(&self, index: usize) -> &'a [u8] {
        self.words.get(index..).unwrap_or_default().as_flattened()
    }

    pub(crate) fn order(&self) -> ByteOrder {
        self.order
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

/// Reads from the front of a slice; every read is `None` once the slice is too short.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub order: ByteOrder,
}

/// Builds a record or a section.
pub(crate) struct Encoder {
    pub bytes: Vec<u8>,
    pub order: ByteOrder,
}

macro_rules! integers {
    ($($int:ident)*) => {
        impl Cursor<'_> {$(
            #[inline]
            pub fn $int(&mut self) -> Option<$int> {
                let (bytes, rest) = self.rest.split_first_chunk()?;
                self.rest = rest;
                Some(match self.order {
                    ByteOrder::Little => $int::from_le_bytes(*bytes),
                    ByteOrder::Big => $int::from_be_bytes(*bytes),
                })
            }
        )*}
        impl Encoder {$(
            pub fn $int(&mut self, value: $int) -> &mut Self {
                self.raw(&match self.order {
                    ByteOrder::Little => value.to_le_bytes(),
                    ByteOrder::Big => value.to_be_bytes(),
                })
            }
        )*}
    };
}
integers!(u8 u16 u32 u64);

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    pub fn take(&mut self, count: impl TryInto<usize>) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count.try_into().ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn section(&mut self, count: impl TryInto<usize>) -> Option<Self> {
        Some(Self::new(self.take(count)?, self.order))
    }

    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        Some(self.section(count.checked_mul(8)?)?.remaining_words())
    }

    pub fn remaining_words(&self) -> Words<'a> {
        Words::new(self.rest.as_chunks().0, self.order)
    }

    /// Text up to and past a NUL, or to the end.
    pub fn text(&mut self) -> Cow<'a, str> {
        let (text, rest) = self
            .rest
            .split_at(memchr::memchr(0, self.rest).unwrap_or(self.rest.len()));
        self.rest = rest.get(1..).unwrap_or_default();
        encoding_rs::UTF_8.decode_without_bom_handling(text).0
    }

    /// A feature's string: a 32-bit length, then padded text.
    pub fn string(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(self.section(length)?.text().into_owned())
    }

    /// A 32-bit count, then that many items. `item` must consume input, which bounds the list.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }
}

impl Encoder {
    pub fn new(order: ByteOrder) -> Self {
        Self {
            bytes: Vec::new(),
            order,
        }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn words(&mut self, words: impl IntoIterator<Item = u64>) -> &mut Self {
        for word in words {
            self.u64(word);
        }
        self
    }

    /// `bytes`, cut or zero-padded to `size`.
    pub fn fixed(&mut self, bytes: &[u8], size: usize) -> &mut Self {
        let end = self.bytes.len() + size;
        self.raw(bytes).bytes.resize(end, 0);
        self
    }

    pub fn align(&mut self) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.raw(text.as_bytes()).u8(0).align()
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        let size = (text.len() + 1).next_multiple_of(8);
        self.u32(size as u32).fixed(text.as_bytes(), size)
    }

    pub fn list<T>(&mut self, items: &[T], mut item: impl FnMut(&mut Self, &T)) -> &mut Self {
        self.u32(items.len() as u32);
        items.iter().for_each(|each| item(self, each));
        self
    }
}
