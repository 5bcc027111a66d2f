//! Writes gzip piece by piece, with no compressor kept for any reader.
//!
//! A compressor takes 300 KiB, and a source has thousands of watches. So each piece is compressed by itself, with the
//! bytes before it as its dictionary. Readers that were sent the same bytes before can then be sent the same piece.

use flate2::{Compress, Compression, Crc, FlushCompress};
use hyper::body::Bytes;
use quick_cache::{Weighter, unsync::Cache};
use sha2::{Digest, Sha256};
use std::cell::RefCell;

/// How many of the bytes before a piece its compression refers to.
pub const HISTORY: usize = 16 * 1024;
/// The bytes of recent pieces that are kept. A list of 50,000 pods has 4 MiB.
const MAX_KEPT: u64 = 8 * 1024 * 1024;
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

thread_local! {
    static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(6), false));
    /// By the digest of a piece's history and content.
    static KEPT: RefCell<Cache<[u8; 32], Bytes, BySize>> = RefCell::new(Cache::with_weighter(MAX_KEPT, BySize));
}

#[derive(Clone)]
struct BySize;

impl Weighter<[u8; 32], Bytes> for BySize {
    fn weight(&self, digest: &[u8; 32], piece: &Bytes) -> u64 {
        (digest.len() + size_of::<Bytes>() + piece.len()) as u64
    }
}

/// [`deflate`], for bytes that other readers will ask for too. After a restart, all of them list at once.
pub fn deflate_once(history: &[u8], plain: &[u8]) -> Option<Bytes> {
    let digest =
        Sha256::new().chain_update(history.len().to_le_bytes()).chain_update(history).chain_update(plain);
    let digest: [u8; 32] = digest.finalize().into();
    KEPT.with_borrow_mut(|kept| {
        if let Some(piece) = kept.get(&digest) {
            return Some(piece.clone());
        }
        let piece = deflate(history, plain)?;
        kept.insert(digest, piece.clone());
        Some(piece)
    })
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
