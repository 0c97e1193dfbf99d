//! A column of texts as a dictionary page and a data page. The library would hash each row's text again, which takes
//! longer than all the rest of an export.

use anyhow::Result;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use views::Column;

/// Parquet's hybrid encoding, as one run: of a repeated value, or else of values packed into `width` bits each.
fn hybrid<T: Copy + PartialEq + Into<i64>>(values: &[T], width: u32) -> Vec<u8> {
    let is_constant = values.windows(2).all(|pair| pair[0] == pair[1]);
    let (mut out, groups) = (Vec::new(), values.len().div_ceil(8));
    let mut header = if is_constant {
        values.len() << 1
    } else {
        groups << 1 | 1
    };
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    if is_constant {
        let value: i64 = values.first().map_or(0, |&it| it.into());
        out.extend(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
        return out;
    }
    let end = out.len() + groups * width as usize;
    let (mut bits, mut len) = (0u64, 0);
    for &value in values {
        bits |= (value.into() as u64) << len;
        len += width;
        if len >= 32 {
            out.extend((bits as u32).to_le_bytes());
            (bits, len) = (bits >> 32, len - 32);
        }
    }
    out.extend(bits.to_le_bytes());
    out.resize(end, 0);
    out
}

pub fn chunk(column: &Column, description: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
    // Some readers take no empty dictionary.
    let unused = [String::new()];
    let texts = if column.texts.is_empty() {
        &unused[..]
    } else {
        &column.texts
    };
    let mut dictionary = Vec::new();
    for text in texts {
        dictionary.extend((text.len() as u32).to_le_bytes());
        dictionary.extend(text.as_bytes());
    }
    let (rows, width) = (
        column.is_present.len(),
        texts.len().next_power_of_two().ilog2().max(1),
    );
    let levels = hybrid(&column.is_present, 1);
    let length = (levels.len() as u32).to_le_bytes();
    let data = [
        &length[..],
        &levels,
        &[width as u8],
        &hybrid(&column.values, width),
    ]
    .concat();

    let compressed = |bytes: &[u8]| {
        snap::raw::Encoder::new()
            .compress_vec(bytes)
            .map(Bytes::from)
    };
    let first = Page::DictionaryPage {
        buf: compressed(&dictionary)?,
        num_values: texts.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    let second = Page::DataPage {
        buf: compressed(&data)?,
        num_values: rows as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut out = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut out);
    let first = pages.write_page(CompressedPage::new(first, dictionary.len()))?;
    let second = pages.write_page(CompressedPage::new(second, data.len()))?;
    let bytes = Bytes::from(out.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(description)
        .set_compression(Compression::SNAPPY)
        .set_encodings(vec![
            Encoding::PLAIN,
            Encoding::RLE,
            Encoding::RLE_DICTIONARY,
        ])
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size((first.uncompressed_size + second.uncompressed_size) as i64)
        .set_dictionary_page_offset(Some(first.offset as i64))
        .set_data_page_offset(second.offset as i64);
    let about = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata: metadata.build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, about))
}
