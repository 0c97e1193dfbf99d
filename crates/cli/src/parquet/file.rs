//! Batches of columns as one Parquet file, with a row group for each.

use std::io::Write;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Field;
use views::{Column, Type, TypedRows};

use super::text;

fn field(column: &Column) -> Result<Arc<Field>> {
    let (physical, logical) = match column.kind {
        Type::Integer | Type::Id => (Physical::INT64, None),
        Type::Timestamp | Type::CodeAddress | Type::DataAddress => {
            (Physical::INT64, Some(LogicalType::integer(64, false)))
        }
        Type::Real => (Physical::DOUBLE, None),
        Type::Flag => (Physical::BOOLEAN, None),
        Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let field = Field::primitive_type_builder(&column.name, physical).with_logical_type(logical);
    Ok(Arc::new(
        field.with_repetition(Repetition::OPTIONAL).build()?,
    ))
}

fn start<W: Write + Send>(columns: &[Column], out: W) -> Result<SerializedFileWriter<W>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for column in columns
        .iter()
        .filter(|it| matches!(it.kind, Type::Integer | Type::Timestamp | Type::DataAddress))
    {
        properties = properties
            .set_column_dictionary_enabled((&*column.name).into(), false)
            .set_column_encoding((&*column.name).into(), Encoding::DELTA_BINARY_PACKED);
    }
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    let schema = Field::group_type_builder("auxscope")
        .with_fields(fields)
        .build()?;
    Ok(SerializedFileWriter::new(
        out,
        schema.into(),
        properties.build().into(),
    )?)
}

fn add<W: Write + Send>(file: &mut SerializedFileWriter<W>, columns: &[Column]) -> Result<()> {
    let descriptions = file.schema_descr().columns().to_vec();
    let mut group = file.next_row_group()?;
    for (column, description) in columns.iter().zip(descriptions) {
        if column.kind == Type::Text {
            let (bytes, about) = text::chunk(column, description)?;
            group.append_column(&bytes, about)?;
            continue;
        }
        let mut writer = group.next_column()?.expect("the schema has these columns");
        let (values, levels) = (&column.values, Some(&column.is_present[..]));
        match writer.untyped() {
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(values, levels, None),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(
                &Vec::from_iter(values.iter().map(|it| f64::from_bits(it.cast_unsigned()))),
                levels,
                None,
            ),
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(
                &Vec::from_iter(values.iter().map(|&it| it != 0)),
                levels,
                None,
            ),
            _ => unreachable!("no field has another type"),
        }?;
        writer.close()?;
    }
    group.close()?;
    Ok(())
}

/// One batch is encoded while the next is gathered. A file whose rows fail gets no footer, so nothing reads it.
pub fn write(mut rows: TypedRows, out: impl Write + Send) -> Result<()> {
    let first = rows
        .next()
        .expect("there is a batch")
        .map_err(|why| anyhow!(why))?;
    let mut file = start(&first, out)?;
    let (sender, batches) = mpsc::sync_channel::<Result<Vec<Column>, String>>(0);
    std::thread::scope(|scope| {
        let encoder = scope.spawn(move || {
            for batch in [Ok(first)].into_iter().chain(batches) {
                let batch = batch.map_err(|why| anyhow!(why))?;
                if !batch[0].is_present.is_empty() {
                    add(&mut file, &batch)?;
                }
            }
            Ok(file.into_inner()?.flush()?)
        });
        // It stops listening at its first error.
        _ = rows.try_for_each(|batch| sender.send(batch));
        drop(sender);
        encoder
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
