//! Parquet tables with flat columns, read by Apache's library.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use ndarray::s;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use unbraid::kernel::parallel;
use unbraid::{Channel, Column, Role, Table, Texts, Values};

use crate::blocks::block;
use crate::error::{ensure, invalid};
use crate::limits::{COLUMNS, check_channels};
use crate::roles;
use crate::source::{Notes, Opened};
use crate::timing::{OPENING_ROWS, find_clock};

/// Rows decoded at a time, so that memory follows the data and not what the footer claims.
const BATCH_ROWS: usize = 1 << 12;

pub fn read_table(path: &Path) -> io::Result<Table> {
    Ok(Table { columns: columns(path)?.into_iter().map(|(column, _)| column).collect() })
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let (mut channels, mut signals, mut words, mut notes) =
        (Vec::new(), Vec::new(), Vec::new(), Notes::new());
    for (Column { name, values }, is_time) in columns(path)? {
        match values {
            Values::Numbers(numbers) => {
                channels.push(if is_time {
                    Channel { unit: "s".into(), ..Channel::new(name, Role::Time) }
                } else {
                    roles::signal(&name)
                });
                signals.push(numbers);
            }
            Values::Text(_) => words.push(name),
        }
    }
    check_channels(channels.len())?;

    let mut data = block(signals[0].len(), signals.len(), true)?;
    for (mut column, signal) in data.columns_mut().into_iter().zip(signals) {
        column.assign(&ndarray::aview1(&signal));
    }
    let (_, rate) = find_clock(
        &mut channels,
        true,
        data.slice(s![..data.nrows().min(OPENING_ROWS), ..]),
        &mut notes,
    );
    Ok(Opened { notes, words, ..Opened::new(channels, rate, Some(data.nrows()), data) })
}

/// Each column, and whether it holds moments, which are given in seconds.
fn columns(path: &Path) -> io::Result<Vec<(Column, bool)>> {
    let open = || File::open(path).and_then(|file| guarded(|| SerializedFileReader::new(file)));
    let reader = open()?;
    let schema = reader.metadata().file_metadata().schema_descr();
    ensure!(
        schema.num_columns() <= COLUMNS,
        "it has {} columns, and the limit is {COLUMNS}",
        schema.num_columns()
    );
    if let Some(nested) = schema.columns().iter().find(|column| column.max_rep_level() > 0) {
        return Err(invalid(format!(
            "column {} holds lists; give each value a column of its own",
            nested.path().parts()[0]
        )));
    }
    // pandas stores an unnamed index under this name.
    let kept = (0..schema.num_columns()).filter(|&index| {
        !schema.column(index).name().starts_with("__index_level_")
            || seconds(&schema.column(index)).is_some()
    });
    // A reader moves its file's position, so each thread has its own.
    let columns = parallel::map_with(kept, open, |reader, index| {
        let reader = reader.as_ref().map_err(invalid)?;
        guarded(|| column(reader, index))
    });
    let columns = columns.into_iter().collect::<io::Result<Vec<_>>>()?;
    ensure!(
        columns.iter().all(|(column, _)| column.values.rows() == columns[0].0.values.rows()),
        "it is damaged: its columns differ in length"
    );
    Ok(columns)
}

/// The library panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> io::Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read))
        .unwrap_or(Err(ParquetError::General("inconsistent contents".into())));
    result.map_err(|error| invalid(format!("it cannot be read as Parquet ({error})")))
}

/// The seconds in one step of a column of moments.
fn seconds(column: &ColumnDescriptor) -> Option<f64> {
    let unit = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => &timestamp.unit,
        Some(LogicalType::Time(time)) => &time.unit,
        _ if column.converted_type() == ConvertedType::DATE => return Some(86_400.0),
        _ => return (column.physical_type() == Type::INT96).then_some(1e-6),
    };
    Some(match unit {
        TimeUnit::MILLIS => 1e-3,
        TimeUnit::MICROS => 1e-6,
        TimeUnit::NANOS => 1e-9,
    })
}

fn column(
    reader: &SerializedFileReader<File>,
    index: usize,
) -> Result<(Column, bool), ParquetError> {
    let description = reader.metadata().file_metadata().schema_descr().column(index);
    let decimal = description.converted_type() == ConvertedType::DECIMAL;
    let unsigned =
        matches!(description.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    let half = matches!(description.logical_type_ref(), Some(LogicalType::Float16));
    let divisor = if decimal {
        10_f64.powi(description.type_scale())
    } else {
        seconds(&description).map_or(1.0, f64::recip)
    };
    let (mut numbers, mut texts) = (Vec::new(), Texts::default());
    // Room costs nothing until it is filled, so the footer may claim any number of rows.
    let _ = numbers.try_reserve_exact(reader.metadata().file_metadata().num_rows() as usize);
    let from_bytes = |bytes: &[u8]| match decimal {
        // A big-endian whole number of any length.
        true => {
            let sign = -i128::from(bytes.first() > Some(&127));
            bytes.iter().fold(sign, |sum, &byte| sum << 8 | i128::from(byte)) as f64
        }
        false => bytes.try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into()),
    };
    for group in 0..reader.num_row_groups() {
        use ColumnReader::*;
        let (numbers, texts, level) = (&mut numbers, &mut texts, description.max_def_level());
        match reader.get_row_group(group)?.get_column_reader(index)? {
            ByteArrayColumnReader(cells) if decimal => {
                add_numbers(cells, level, numbers, |cell| from_bytes(cell.data()))
            }
            FixedLenByteArrayColumnReader(cells) if decimal || half => {
                add_numbers(cells, level, numbers, |cell| from_bytes(cell.data()))
            }
            ByteArrayColumnReader(cells) => add_texts(cells, level, texts, |cell| cell.data()),
            FixedLenByteArrayColumnReader(cells) => {
                add_texts(cells, level, texts, |cell| cell.data())
            }
            BoolColumnReader(cells) => {
                add_texts(cells, level, texts, |&cell| if cell { b"True" } else { b"False" })
            }
            Int32ColumnReader(cells) if unsigned => {
                add_numbers(cells, level, numbers, |&cell| (cell as u32).into())
            }
            Int64ColumnReader(cells) if unsigned => {
                add_numbers(cells, level, numbers, |&cell| cell as u64 as f64)
            }
            Int32ColumnReader(cells) => add_numbers(cells, level, numbers, |&cell| cell.into()),
            Int64ColumnReader(cells) => add_numbers(cells, level, numbers, |&cell| cell as f64),
            Int96ColumnReader(cells) => {
                add_numbers(cells, level, numbers, |cell| cell.to_micros() as f64)
            }
            FloatColumnReader(cells) => add_numbers(cells, level, numbers, |&cell| cell.into()),
            DoubleColumnReader(cells) => add_numbers(cells, level, numbers, |&cell| cell),
        }?;
    }
    if divisor != 1.0 {
        numbers.iter_mut().for_each(|number| *number /= divisor);
    }
    let values = if texts.rows() == 0 { Values::Numbers(numbers) } else { Values::Text(texts) };
    Ok((Column { name: description.path().string(), values }, seconds(&description).is_some()))
}

fn add_numbers<T: DataType>(
    reader: ColumnReaderImpl<T>,
    present: i16,
    numbers: &mut Vec<f64>,
    number: impl Fn(&T::T) -> f64,
) -> Result<(), ParquetError> {
    in_runs(reader, present, |values, missing| {
        numbers.extend(values.iter().map(&number));
        numbers.resize(numbers.len() + missing, f64::NAN);
    })
}

fn add_texts<T: DataType>(
    reader: ColumnReaderImpl<T>,
    present: i16,
    texts: &mut Texts,
    bytes: impl Fn(&T::T) -> &[u8],
) -> Result<(), ParquetError> {
    in_runs(reader, present, |values, missing| {
        for text in values.iter().map(|value| String::from_utf8_lossy(bytes(value))) {
            texts.push(Some(text.trim()).filter(|text| !super::text::is_missing(text.as_bytes())));
        }
        (0..missing).for_each(|_| texts.push(None));
    })
}

/// Calls `each` with a run of values and the number of rows without one that follow it. A row has
/// a value where its definition level is `present`.
fn in_runs<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    present: i16,
    mut each: impl FnMut(&[T::T], usize),
) -> Result<(), ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    while let (rows @ 1.., ..) =
        reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut values)?
    {
        if values.len() == rows {
            each(&values, 0);
        } else {
            let mut rest = &values[..];
            for run in levels.chunk_by(|&a, &b| a == present || b != present) {
                let count = run.iter().filter(|&&level| level == present).count();
                each(rest.split_off(..count).unwrap_or_default(), run.len() - count);
            }
        }
        levels.clear();
        values.clear();
    }
    Ok(())
}
