//! Arrow IPC files and streams, decoded in place. The library's stream readers either copy or
//! decode every column, so a stream's messages are listed here and decoded as a file's are.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MessageHeader, MetadataVersion, root_as_footer, root_as_message};
use arrow_schema::{DataType, SchemaRef};
use rayon::prelude::*;

use super::file::Contents;
use super::table::{Group, Piece, Table};
use crate::interrupt;

const CUT_SHORT: &str = "the file is cut short";

pub struct Ipc {
    buffer: Buffer,
    schema: SchemaRef,
    version: MetadataVersion,
    messages: Vec<Message>,
}

struct Message {
    is_dictionary: bool,
    block: Block,
}

impl Ipc {
    pub fn open(contents: Contents) -> Result<Ipc> {
        let buffer = Buffer::from(contents.shared());
        match buffer.as_slice() {
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Ipc::from_file(buffer),
            [0xff, 0xff, 0xff, 0xff, ..] => Ipc::from_stream(buffer),
            [b'F', b'E', b'A', b'1', ..] => {
                bail!("Feather version 1 is not read; save it as version 2")
            }
            _ => bail!("this is neither an Arrow file nor an Arrow stream"),
        }
    }

    fn from_file(buffer: Buffer) -> Result<Ipc> {
        let (rest, trailer) = buffer.split_last_chunk().context(CUT_SHORT)?;
        let start = rest.len().checked_sub(read_footer_length(*trailer)?).context(CUT_SHORT)?;
        let footer = root_as_footer(&rest[start..]).ok().context("the footer is damaged")?;
        let dictionaries = footer.dictionaries().into_iter().flatten().map(|block| (true, block));
        let batches = footer.recordBatches().into_iter().flatten().map(|block| (false, block));
        let messages = dictionaries
            .chain(batches)
            .map(|(is_dictionary, &block)| Message { is_dictionary, block })
            .collect();
        Ok(Ipc { schema: schema(footer.schema())?, version: footer.version(), messages, buffer })
    }

    /// Each message is a marker, the length of its header, the header and a body.
    fn from_stream(buffer: Buffer) -> Result<Ipc> {
        let (mut description, mut messages, mut at) = (None, Vec::new(), 0);
        while at < buffer.len() {
            let Some((&[0xff, 0xff, 0xff, 0xff, a, b, c, d], rest)) =
                buffer[at..].split_first_chunk()
            else {
                bail!("no message starts at byte {at}");
            };
            let length = u32::from_le_bytes([a, b, c, d]) as usize;
            if length == 0 {
                ensure!(rest.is_empty(), "data follows the end of the stream at byte {at}");
                break;
            }
            let header = root_as_message(rest.get(..length).context(CUT_SHORT)?);
            let header =
                header.ok().with_context(|| format!("the message at byte {at} is damaged"))?;
            if description.is_none() {
                description = Some((schema(header.header_as_schema())?, header.version()));
            } else {
                messages.push(Message {
                    is_dictionary: header.header_type() == MessageHeader::DictionaryBatch,
                    block: Block::new(
                        at.try_into()?,
                        (8 + length).try_into()?,
                        header.bodyLength(),
                    ),
                });
            }
            at += 8 + length + usize::try_from(header.bodyLength())?;
            ensure!(at <= buffer.len(), CUT_SHORT);
        }
        let (schema, version) = description.context("the stream has no schema")?;
        Ok(Ipc { buffer, schema, version, messages })
    }

    fn bytes(&self, block: &Block) -> Result<Buffer> {
        let start = usize::try_from(block.offset())?;
        let length =
            usize::try_from(block.metaDataLength())? + usize::try_from(block.bodyLength())?;
        ensure!(start.saturating_add(length) <= self.buffer.len(), CUT_SHORT);
        Ok(self.buffer.slice_with_length(start, length))
    }

    fn batches(&self, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let mut decoder =
            FileDecoder::new(self.schema.clone(), self.version).with_projection(columns.to_vec());
        let mut batches = Vec::new();
        // A stream may replace a dictionary, so only the batches between two are independent.
        for run in self.messages.chunk_by(|a, b| !a.is_dictionary && !b.is_dictionary) {
            if let [Message { is_dictionary: true, block }] = run {
                decoder.read_dictionary(block, &self.bytes(block)?)?;
                continue;
            }
            let decode = |Message { block, .. }: &Message| {
                interrupt::check()?;
                decoder.read_record_batch(block, &self.bytes(block)?)?.context("a batch is damaged")
            };
            batches.extend(run.par_iter().map(decode).collect::<Result<Vec<_>>>()?);
        }
        Ok(batches)
    }
}

fn schema(stored: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef> {
    let stored = stored.context("the file has no schema")?;
    ensure!(stored.endianness().equals_to_target_endianness(), "the file has another byte order");
    Ok(Arc::new(try_fb_to_schema(stored)?))
}

impl Table for Ipc {
    fn names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn data_type(&self, column: usize) -> Option<DataType> {
        Some(self.schema.field(column).data_type().clone())
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let group = |batch: &RecordBatch| Piece::of_arrays(batch.columns().to_vec());
        Ok(self.batches(columns)?.iter().map(group).collect())
    }
}
