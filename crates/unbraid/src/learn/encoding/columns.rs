//! Tables. Each cell is kept as one f32, and widened to its inputs only when a batch needs it.

use std::collections::{HashMap, HashSet};

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use super::rules::{Rule, Source, Spelling, Study, names_an_identifier};
use super::{Encoding, Learned, Purpose, screening};
use crate::error::ensure;
use crate::kernel::aligned::LINE;
use crate::kernel::parallel;
use crate::kernel::ramps::{Ramps, jitter};
use crate::learn::labels::{key, listed};
use crate::learn::{Data, Examples, Matrix, Recipe};
use crate::{Error, Result, Values};

/// About how many rows the quantiles come from, and how many are searched for links to the class.
const SAMPLE: f64 = 2_000.0;
const SCREENED: f64 = 10_000.0;
/// A column with more values than this is a measurement, which does not recur by chance.
const FEW_VALUES: usize = 30;
/// In training, each input is moved at random by up to this much.
const JITTER: f32 = 0.17;
/// The range of each column is cut into at most this many pieces, and of all into about that many.
const PIECES: usize = 8;
const ALL_PIECES: usize = 128;
/// Cells in a parallel job.
const JOB: usize = 1 << 15;
/// Rows that are read column by column, so few that they stay in the nearest cache meanwhile.
const TILE: usize = 32;

/// The category of each column's spellings so far.
type Known<'a> = HashMap<(usize, Spelling<'a>), f32>;

/// How the columns of a table become inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::learn) struct Columns {
    pub names: Option<Vec<String>>,
    rules: Vec<Rule>,
    /// A row for each input: slope, offset, limit and stand-in for a missing value.
    ramps: Array2<f32>,
}

pub(super) struct Rows {
    cells: Vec<f32>,
    columns: usize,
    ramps: Ramps,
}

impl Examples for Rows {
    fn width(&self) -> usize {
        self.ramps.width()
    }

    fn frames(&self, _: usize) -> usize {
        1
    }

    fn append(&self, example: usize, variation: Option<u64>, out: &mut Vec<f32>) {
        let start = out.len();
        self.ramps.append(&self.cells[example * self.columns..], out);
        if let Some(seed) = variation {
            jitter(&mut out[start..], seed, JITTER);
        }
    }
}

/// The columns of a matrix or table, and their names if they have any.
fn sources<'a>(data: &'a Data) -> Result<(Vec<Source<'a>>, Option<Vec<&'a str>>)> {
    Ok(match data {
        Data::Matrix(Matrix::F32(view)) => {
            (view.columns().into_iter().map(Source::F32).collect(), None)
        }
        Data::Matrix(Matrix::F64(view)) => {
            (view.columns().into_iter().map(Source::F64).collect(), None)
        }
        Data::Table(table) => {
            let mut sources = Vec::new();
            for column in &table.columns {
                let rows = column.values.rows();
                ensure!(
                    rows == table.rows(),
                    Input,
                    "column {} has {rows} rows, not {}",
                    column.name,
                    table.rows()
                );
                sources.push(match &column.values {
                    Values::Numbers(numbers) => Source::F64(ArrayView1::from(numbers)),
                    Values::Text(texts) => Source::Text(texts),
                });
            }
            (sources, Some(table.columns.iter().map(|column| column.name.as_str()).collect()))
        }
        Data::Sequences(_) | Data::Clips(_) => (vec![], None),
    })
}

/// About `size` places with their classes, spread through each in numbers that go as the root of its size.
fn sample(classes: &[Vec<usize>], size: f64) -> Vec<(usize, usize)> {
    let root = |class: &Vec<usize>| (class.len() as f64).sqrt();
    let total: f64 = classes.iter().map(root).sum();
    let spread = |(class, label)| {
        let wanted = Vec::len(class).min((size * root(class) / total).ceil() as usize);
        (0..wanted).map(move |k| (class[k * class.len() / wanted], label))
    };
    classes.iter().zip(0..).flat_map(spread).collect()
}

impl Columns {
    pub(super) fn learn(data: &Data, purpose: Purpose) -> Result<Learned> {
        let (sources, names) = sources(data)?;
        let Purpose { rows, classes, recipe, without, .. } = purpose;
        let sample = Vec::from_iter(sample(classes, SAMPLE).iter().map(|&(place, _)| rows[place]));
        let pieces = (ALL_PIECES / (sources.len() - without.len()).max(1)).clamp(1, PIECES);
        let study = Study { rows, sample: &sample, pieces, recipe };
        let jobs = parallel::map(sources.chunks(JOB.div_ceil(4 * sample.len())), |sources| {
            sources.iter().map(|&source| study.column(source)).collect::<Vec<_>>()
        });
        let studied: Vec<_> = jobs.into_iter().flatten().collect();

        let named =
            |column: usize| names.as_ref().is_some_and(|names| names_an_identifier(names[column]));
        // A bare array whose only column counts upwards is a measurement all the same.
        let alone = names.is_none()
            && studied.iter().all(|(rule, _, serial)| *serial || rule.inputs() == 0);
        let mut columns = Self { names: None, rules: Vec::new(), ramps: Array2::zeros((0, 4)) };
        columns.names =
            names.as_ref().map(|names| names.iter().map(|&name| name.to_owned()).collect());
        let (mut identifiers, mut strays, mut all_ramps) = (Vec::new(), Vec::new(), Vec::new());
        for (column, (mut rule, ramps, serial)) in studied.into_iter().enumerate() {
            if named(column) || (serial && !alone) {
                identifiers.push(columns.name(column));
                rule = Rule::Ignore;
            } else if without.binary_search(&column).is_ok() {
                rule = Rule::Ignore;
            } else {
                all_ramps.extend(ramps);
            }
            if matches!(rule, Rule::Number { stray: true, .. })
                && rows.iter().any(|&row| sources[column].number(row).is_none())
            {
                strays.push(columns.name(column));
            }
            columns.rules.push(rule);
        }
        columns.ramps = all_ramps.into();
        ensure!(
            !columns.ramps.is_empty(),
            Input,
            "there is nothing to learn from: no column but the label varies, identifiers aside"
        );

        let notes = [
            ("left out as identifiers", identifiers),
            (
                "left out as unrelated to the classes",
                without.iter().map(|&column| columns.name(column)).collect(),
            ),
            ("read as numbers, with any other text counted as missing", strays),
        ];
        let notes = notes.iter().filter(|(_, names)| !names.is_empty());
        let notes =
            notes.map(|(what, names)| format!("columns {what}: {}", listed(names))).collect();
        let examples = Box::new(columns.encode(data, rows)?);
        let screened = recipe == Recipe::Auto && without.is_empty();
        let unrelated = if screened { columns.unrelated(&examples, classes) } else { vec![] };
        Ok(Learned {
            encoding: Encoding::Columns(columns),
            examples,
            varied: false,
            unrelated,
            notes,
        })
    }

    /// The columns in use that show no link to the class, if they are many.
    fn unrelated(&self, rows: &Rows, classes: &[Vec<usize>]) -> Vec<usize> {
        if rows.columns <= screening::FEWEST {
            return vec![];
        }
        let (used, sample) = (Vec::from_iter(self.used()), sample(classes, SCREENED));
        let chances = parallel::map(used.iter().enumerate(), |(place, &column)| {
            let cell =
                |&(row, class): &(usize, usize)| (rows.cells[row * rows.columns + place], class);
            let categories = matches!(self.rules[column], Rule::Category(_));
            screening::chance(sample.iter().map(cell).collect(), classes.len(), categories)
        });
        screening::unrelated(&chances).into_iter().map(|place| used[place]).collect()
    }

    fn used(&self) -> impl Iterator<Item = usize> {
        (0..self.rules.len()).filter(|&column| self.rules[column] != Rule::Ignore)
    }

    fn name(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| (column + 1).to_string(), |names| names[column].clone())
    }

    /// The source of each column that is used: by name if both sides have names, or else by place.
    fn find<'a>(&self, data: &'a Data) -> Result<Vec<(usize, Source<'a>)>> {
        let (sources, given) = sources(data)?;
        let used = self.used();
        let (Some(names), Some(given)) = (&self.names, given) else {
            let (found, wanted) = (sources.len(), self.rules.len());
            ensure!(
                found == wanted,
                Input,
                "the data has {found} columns, but the model was trained on {wanted}"
            );
            return Ok(used.map(|column| (column, sources[column])).collect());
        };
        if names.iter().eq(&given) {
            return Ok(used.map(|column| (column, sources[column])).collect());
        }
        let keys: Vec<String> = given.iter().map(|name| key(name)).collect();
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        for column in used {
            let name = &names[column];
            // A name that a table repeats is matched in order.
            let turn = names[..column].iter().filter(|other| *other == name).count();
            let exact = (0..given.len()).filter(|&place| given[place] == name).nth(turn);
            let loose = || {
                let wanted = key(name);
                (0..given.len())
                    .filter(|&place| {
                        keys[place] == wanted && !names.iter().any(|name| name == given[place])
                    })
                    .nth(turn)
            };
            match exact.or_else(loose) {
                Some(place) => found.push((column, sources[place])),
                None => lacking.push(name),
            }
        }
        ensure!(
            lacking.is_empty(),
            Input,
            "the model needs columns that the table lacks: {}",
            listed(&lacking)
        );
        Ok(found)
    }

    pub(super) fn encode(&self, data: &Data, rows: &[usize]) -> Result<Rows> {
        let used = self.find(data)?;
        let (columns, job) = (used.len(), (JOB / used.len()).max(16));
        let mut cells = vec![0.0; rows.len() * columns + LINE];
        let done = parallel::map(
            rows.chunks(job).zip(cells.chunks_mut(job * columns)),
            |(rows, cells)| {
                let mut known = Known::new();
                for (rows, cells) in rows.chunks(TILE).zip(cells.chunks_mut(TILE * columns)) {
                    for (place, &(column, source)) in used.iter().enumerate() {
                        let out = cells.chunks_exact_mut(columns).map(|cells| &mut cells[place]);
                        self.read(column, source, rows.iter().copied().zip(out), &mut known)
                            .map_err(|row| self.refusal(column, source, row))?;
                    }
                }
                Ok(())
            },
        );
        done.into_iter().collect::<Result<()>>()?;
        let shape = |rule: &Rule| (rule.inputs(), matches!(rule, Rule::Category(_)));
        let shapes = used.iter().map(|&(column, _)| shape(&self.rules[column])).collect();
        let lanes = [0, 1, 2, 3].map(|lane| self.ramps.column(lane).to_vec());
        Ok(Rows { cells, columns, ramps: Ramps::new(lanes, shapes) })
    }

    /// Writes the cell of each row as it is kept: a scaled number or the number of a category, and NaN
    /// if there is neither. Fails with the first row that holds no finite number where it should.
    #[inline]
    fn read<'a, 's>(
        &self,
        column: usize,
        source: Source<'s>,
        cells: impl Iterator<Item = (usize, &'a mut f32)>,
        known: &mut Known<'s>,
    ) -> std::result::Result<(), usize> {
        match self.rules[column] {
            Rule::Number { centre, spread, stray, .. } => {
                for (row, cell) in cells {
                    let value = source.number(row).or(stray.then_some(f64::NAN));
                    let value = value.filter(|value| !value.is_infinite()).ok_or(row)?;
                    *cell = ((value - centre) / spread).clamp(-1e30, 1e30) as f32;
                }
            }
            Rule::Category(ref categories) => {
                for (row, cell) in cells {
                    *cell = *known.entry((column, source.spelling(row))).or_insert_with(|| {
                        let place = categories.binary_search(&source.category(row));
                        place.map_or(f32::NAN, |place| place as f32)
                    });
                }
            }
            Rule::Ignore => {}
        }
        Ok(())
    }

    pub(super) fn must_repeat(&self, data: &Data) -> bool {
        let (rows, mut combinations) = (data.examples(), 1_usize);
        self.find(data).unwrap_or_default().into_iter().all(|(column, source)| {
            let mut cells = vec![0.0; rows];
            let readable =
                self.read(column, source, cells.iter_mut().enumerate(), &mut Known::new()).is_ok();
            let values = cells.into_iter().map(f32::to_bits).collect::<HashSet<_>>().len();
            combinations = combinations.saturating_mul(values);
            readable && values <= FEW_VALUES && combinations < rows
        })
    }

    #[cold]
    fn refusal(&self, column: usize, source: Source, row: usize) -> Error {
        let (name, text) = (self.name(column), source.category(row));
        Error::Input(format!(
            "row {} of column {name} holds {text:?}, which is not a finite number; correct it or leave it empty",
            row + 1
        ))
    }

    /// Returns the number of inputs.
    pub(super) fn check(&self) -> Result<usize> {
        let sound = |rule: &Rule| match rule {
            Rule::Ignore => true,
            Rule::Number { centre, spread, .. } => centre.is_finite() && spread.is_normal(),
            Rule::Category(categories) => categories.is_sorted(),
        };
        let inputs =
            self.rules.iter().fold(0, |sum: usize, rule| sum.saturating_add(rule.inputs()));
        ensure!(
            self.rules.iter().all(sound)
                && self.names.as_ref().is_none_or(|names| names.len() == self.rules.len())
                && self.ramps.dim() == (inputs, 4)
                && self.ramps.iter().all(|number| number.is_finite()),
            Input,
            "the description of the columns is inconsistent"
        );
        Ok(inputs)
    }
}
