//! Writes gzip piece by piece, with no compressor kept for any reader.
//!
//! A compressor takes 300 KiB, and a source has thousands of watches. So each piece is compressed by itself, with the
//! bytes before it as its dictionary. Readers that were sent the same bytes before can then be sent the same piece.

use flate2::{Compress, Compression, Crc, FlushCompress};
use hyper::body::Bytes;
use std::cell::RefCell;

/// How many of the bytes before a piece its compression refers to.
pub const HISTORY: usize = 16 * 1024;
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

thread_local! {
    static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(6), false));
}

/// `history` must be what the reader has decompressed last, or the end of that.
pub fn deflate(history: &[u8], plain: &[u8]) -> Option<Bytes> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.reset();
        if !history.is_empty() {
            compressor.set_dictionary(&history[history.len().saturating_sub(HISTORY)..]).ok()?;
        }
        let mut piece = Vec::with_capacity(plain.len() + plain.len() / 8 + 64);
        compressor.compress_vec(plain, &mut piece, FlushCompress::Sync).ok()?;
        (piece.len() < piece.capacity()).then(|| Bytes::copy_from_slice(&piece))
    })
}

/// The frame around one reader's pieces.
#[derive(Default)]
pub struct Frame {
    checksum: Crc,
    has_begun: bool,
}

impl Frame {
    pub fn add(&mut self, plain: &[u8], piece: &[u8], out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            out.extend(HEADER);
        }
        self.checksum.update(plain);
        out.extend(piece);
    }

    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.add(&[], &LAST_BLOCK, out);
        out.extend(self.checksum.sum().to_le_bytes());
        out.extend(self.checksum.amount().to_le_bytes());
    }
}
