//! The bytes of a file or a URL, a chunk at a time.

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, ReadableStream, ReadableStreamByobReader, ReadableStreamDefaultReader,
    ReadableStreamReadResult, ReferrerPolicy, RequestInit, Response,
};

use crate::host;

const BUFFER: u64 = 2 << 20;
/// The bytes go to wasm's memory in pieces that stay in the cache while they are decoded.
const PIECE: u32 = 128 << 10;

enum Reader {
    /// Fills one buffer again and again, which spares the garbage collector.
    Byob(ReadableStreamByobReader, Uint8Array),
    /// Safari has no byte streams.
    Default(ReadableStreamDefaultReader),
}

pub struct Stream {
    reader: Reader,
    unread: Uint8Array,
    piece: Vec<u8>,
    /// What a server says of the size is only good for showing progress: it may be that of a compressed body.
    pub size: Option<u64>,
    /// Why a read would fail.
    fault: &'static str,
}

impl Stream {
    fn new(stream: &ReadableStream, size: Option<u64>, fault: &'static str) -> Self {
        let reader = match ReadableStreamByobReader::new(stream) {
            Ok(reader) => Reader::Byob(
                reader,
                Uint8Array::new_with_length(size.unwrap_or(BUFFER).clamp(4096, BUFFER) as u32),
            ),
            Err(_) => Reader::Default(stream.get_reader().unchecked_into()),
        };
        Self {
            reader,
            unread: Uint8Array::new_with_length(0),
            piece: Vec::with_capacity(PIECE as usize),
            size,
            fault,
        }
    }

    pub fn of(blob: &Blob) -> Self {
        let fault = "the browser could not read all of it. Check that it is not still being written, and that you may read it (perf writes files for their owner only)";
        Self::new(&blob.stream(), Some(blob.size() as u64), fault)
    }

    pub async fn fetch(url: &str) -> Result<Self, String> {
        let options = RequestInit::new();
        options.set_referrer_policy(ReferrerPolicy::NoReferrer);
        let Ok(response) =
            JsFuture::from(host::scope().fetch_with_str_and_init(url, &options)).await
        else {
            return Err("it could not be fetched. Its host must be reachable and send Access-Control-Allow-Origin (CORS); or download the file and drop it here".to_owned());
        };
        let response: Response = response.unchecked_into();
        match response.body().filter(|_| response.ok()) {
            Some(body) => {
                let size = response
                    .headers()
                    .get("content-length")
                    .ok()
                    .flatten()
                    .and_then(|length| length.parse().ok());
                Ok(Self::new(
                    &body,
                    size,
                    "the download broke off. Reload to try again",
                ))
            }
            None => Err(format!(
                "its host answered {}. Check the address, and that the file is there and needs no login",
                response.status()
            )),
        }
    }

    /// The next bytes, or `None` at the end.
    pub async fn read(&mut self) -> Result<Option<&[u8]>, String> {
        if self.unread.length() == 0 && !self.refill().await? {
            return Ok(None);
        }
        let (piece, len) = (self.unread.subarray(0, PIECE), self.unread.length());
        self.unread = self.unread.subarray(PIECE, len);
        self.piece.resize(len.min(PIECE) as usize, 0);
        piece.copy_to(&mut self.piece);
        Ok(Some(&self.piece))
    }

    /// Whether there were more bytes.
    async fn refill(&mut self) -> Result<bool, String> {
        let read: Promise = match &self.reader {
            Reader::Byob(reader, buffer) => reader.read_with_array_buffer_view(buffer),
            Reader::Default(reader) => reader.read(),
        };
        let result: ReadableStreamReadResult = JsFuture::from(read)
            .await
            .map_err(|_| self.fault)?
            .unchecked_into();
        if result.get_done() == Some(true) {
            return Ok(false);
        }
        self.unread = result.get_value().unchecked_into();
        if let Reader::Byob(_, buffer) = &mut self.reader {
            *buffer = Uint8Array::new(&self.unread.buffer());
        }
        Ok(true)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let cancelled = JsFuture::from(match &self.reader {
            Reader::Byob(reader, _) => reader.cancel(),
            Reader::Default(reader) => reader.cancel(),
        });
        // A broken stream rejects this, and a rejection that nobody awaits counts as the worker's death.
        wasm_bindgen_futures::spawn_local(async { _ = cancelled.await });
    }
}
