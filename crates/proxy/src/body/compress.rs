use std::io::{self, Write};

use brotli::CompressorWriter;
use flate2::write::GzEncoder;
use narthex_model::Codec;

use super::Reservation;

/// About what each holds, with the pieces on their way in and out.
const GZIP_MEMORY: usize = 512 << 10;
const BROTLI_MEMORY: usize = 2560 << 10;
/// 256 KiB. A compressor holds about eight times its window.
const BROTLI_WINDOW_BITS: u32 = 18;

/// A codec, with the memory for it.
pub(crate) struct Compression {
    pub(super) codec: Codec,
    pub(super) reservation: Reservation,
}

impl Compression {
    /// `None` if there is no memory to spare.
    pub(crate) fn reserve(codec: Codec) -> Option<Self> {
        let bytes = match codec {
            Codec::Gzip(_) => GZIP_MEMORY,
            Codec::Brotli(_) => BROTLI_MEMORY,
        };
        Some(Self { codec, reservation: Reservation::new(bytes)? })
    }
}

pub(super) enum Compressor {
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Brotli(Box<CompressorWriter<Vec<u8>>>),
}

impl Compressor {
    pub(super) fn new(codec: Codec) -> Self {
        match codec {
            Codec::Gzip(level) => {
                Self::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(level))))
            }
            Codec::Brotli(level) => Self::Brotli(Box::new(CompressorWriter::new(
                Vec::new(),
                16 << 10,
                level,
                BROTLI_WINDOW_BITS,
            ))),
        }
    }

    /// Returns what is ready. With `flush`, that is enough to restore all input so far.
    pub(super) fn push(&mut self, data: &[u8], flush: bool) -> io::Result<Vec<u8>> {
        let writer: &mut dyn Write = match self {
            Self::Gzip(writer) => writer,
            Self::Brotli(writer) => writer,
        };
        writer.write_all(data)?;
        if flush {
            writer.flush()?;
        }
        Ok(std::mem::take(match self {
            Self::Gzip(writer) => writer.get_mut(),
            Self::Brotli(writer) => writer.get_mut(),
        }))
    }

    pub(super) fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(writer) => writer.finish(),
            Self::Brotli(writer) => Ok(writer.into_inner()),
        }
    }
}
