//! A dropped file as a [`Storage`]. Only a worker may wait for a read.

use js_sys::Uint8Array;
use views::Storage;
use web_sys::{Blob, FileReaderSync};

/// Each read makes a buffer outside wasm's memory, of at most this size.
const STEP: usize = 8 << 20;

pub struct Dropped(pub Blob);

impl Storage for Dropped {
    fn size(&self) -> u64 {
        self.0.size() as u64
    }

    /// A browser refuses to read a file that has changed since it was picked.
    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), String> {
        let mut parts = (offset..).step_by(STEP).zip(into.chunks_mut(STEP));
        let read = parts.try_for_each(|(start, into)| {
            let end = start + into.len() as u64;
            let part = self
                .0
                .slice_with_f64_and_f64(start as f64, end as f64)
                .ok()?;
            let bytes = FileReaderSync::new()
                .ok()?
                .read_as_array_buffer(&part)
                .ok()?;
            let bytes = Uint8Array::new(&bytes);
            (bytes.length() as usize == into.len()).then(|| bytes.copy_to(into))
        });
        read.ok_or_else(|| "it has changed or moved since it was opened".to_owned())
    }
}
