//! `unbraid reproduce imbalance`: the two tables of Jiang, Lin, Yuan and Xu.

mod findings;
mod syllables;
mod trial;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use unbraid::Values;
use unbraid::kernel::parallel;
use unbraid::learn::{Balance, Clip, Data, Kind, Labels};
use unbraid_io::Outputs;

use crate::console::Console;
use crate::data::{Columns, Dataset};
use crate::report::text::written;
use findings::{Comparison, Published};
use trial::{Part, Trial};

const METHODS: [Balance; 3] = [Balance::None, Balance::Bisector, Balance::Repeat];
/// Synthetic utterances of each syllable.
const UTTERANCES: usize = 80;

/// A network, and classes by their places in b, d, g, p, t, k, the rare one first.
struct Task {
    network: Kind,
    classes: &'static [usize],
    /// Training examples of each class.
    each: usize,
    published: Option<Published>,
}

const fn published(seconds: [f64; 3], accuracy: [f64; 3]) -> Option<Published> {
    Some(Published { seconds, accuracy })
}

const TASKS: [Task; 5] = [
    Task {
        network: Kind::Mlp,
        classes: &[0, 1, 2],
        each: 20,
        published: published([2159.0, 268.0, 243.0], [0.964, 0.967, 0.965]),
    },
    Task { network: Kind::Mlp, classes: &[0, 1, 2, 3, 4, 5], each: 20, published: None },
    Task {
        network: Kind::Tdnn,
        classes: &[0, 1, 2],
        each: 10,
        published: published([5160.0, 1020.0, 960.0], [0.992, 0.991, 0.992]),
    },
    Task {
        network: Kind::Tdnn,
        classes: &[3, 4, 5],
        each: 10,
        published: published([5280.0, 1080.0, 1020.0], [0.993, 0.994, 0.992]),
    },
    Task {
        network: Kind::Tdnn,
        classes: &[0, 1, 2, 3, 4, 5],
        each: 10,
        published: published([16740.0, 1080.0, 1020.0], [0.983, 0.982, 0.983]),
    },
];

/// Standard backpropagation against the bisector and repetition, on classes of unequal size
#[derive(clap::Args)]
pub struct Imbalance {
    /// Real clips, or a table of features, as `train` takes them [default: synthetic syllables]
    #[arg(long, num_args = 1.., value_name = "DATA")]
    data: Vec<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    /// The three or six classes that play b,d,g,p,t,k [default: those letters, or else the first six]
    #[arg(long, value_delimiter = ',', value_name = "A,B,C")]
    classes: Vec<String>,
    /// Write a page with each class's error and the angle between the class gradients
    #[arg(long, value_name = "R.html")]
    report: Option<PathBuf>,
    /// Seeds the syllables and the starting weights
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Imbalance {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.data.is_empty() {
            let syllable = |utterance: usize| utterance % syllables::NAMES.len();
            let all = 0..UTTERANCES * syllables::NAMES.len();
            let utter =
                |n: usize| syllables::utter(syllable(n), self.seed.rotate_left(32) ^ n as u64);
            let clips: Vec<Clip> = parallel::map(all.clone(), utter);
            let labels = Labels::from_indices(
                syllables::NAMES.map(String::from).to_vec(),
                all.map(syllable).collect(),
            )?;
            return self.compare(
                &Data::Clips(&clips),
                &labels,
                "synthetic syllables",
                Outputs::default(),
                console,
            );
        }
        let (dataset, labels) = Dataset::labelled(&self.data, &self.columns, None, None)?;
        dataset.notes.iter().for_each(|note| console.note(note));
        self.compare(
            &dataset.data(),
            &labels,
            &dataset.title,
            Outputs::protecting(&dataset.files),
            console,
        )
    }

    /// The classes that play b, d, g and perhaps p, t, k.
    fn roles(&self, labels: &Labels) -> Result<Vec<usize>> {
        let place = |name: &str| {
            labels.names().iter().position(|class| class.eq_ignore_ascii_case(name.trim()))
        };
        let roles: Vec<usize> = if self.classes.is_empty() {
            let letters: Option<Vec<usize>> = syllables::NAMES.into_iter().map(place).collect();
            letters.unwrap_or_else(|| (0..labels.names().len().min(6) / 3 * 3).collect())
        } else {
            let named = Labels::new(&Values::Text(self.classes.iter().map(Some).collect()))?;
            ensure!(named.names().len() == self.classes.len(), "--classes names a class twice");
            let find = |name: &String| {
                place(name).with_context(|| {
                    format!(
                        "no class is named {name}; the classes are {}",
                        labels.names().join(", ")
                    )
                })
            };
            self.classes.iter().map(find).collect::<Result<_>>()?
        };
        ensure!([3, 6].contains(&roles.len()), "the comparison needs three or six classes");
        Ok(roles)
    }

    fn compare(
        &self,
        data: &Data,
        labels: &Labels,
        source: &str,
        mut outputs: Outputs,
        console: &Console,
    ) -> Result<()> {
        self.report.iter().try_for_each(|path| outputs.reserve_document(path))?;
        let roles = self.roles(labels)?;
        let possible = |task: &&Task| {
            task.classes.iter().all(|&role| role < roles.len())
                && (task.network == Kind::Mlp || matches!(data, Data::Clips(_)))
        };
        let mut trials = Vec::new();
        for task in TASKS.iter().filter(possible) {
            let classes: Vec<usize> = task.classes.iter().map(|&role| roles[role]).collect();
            let names: Vec<&str> =
                classes.iter().map(|&class| labels.names()[class].as_str()).collect();
            let name = format!("{} against {}", names[0], names[1..].join(", "));
            trials.push((task, name, self.trial(task, data, labels, &classes)?));
        }
        let runs: Vec<_> =
            trials.iter().flat_map(|(_, _, trial)| METHODS.map(|method| (trial, method))).collect();
        let done = AtomicUsize::new(0);
        let outcomes = console.watch(|progress| {
            parallel::map(&runs, |(trial, method)| {
                progress.report(
                    "tuning each method",
                    done.fetch_add(1, Ordering::Relaxed),
                    runs.len(),
                )?;
                trial.best(*method)
            })
        });
        let mut outcomes = outcomes
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .context(source.to_owned())?
            .into_iter();
        let comparison = |(task, name, _): &(&Task, String, Trial)| {
            let [standard, bisector, repeat] = METHODS.map(|_| outcomes.next().flatten());
            Comparison {
                network: task.network.to_string(),
                task: name.clone(),
                standard,
                bisector,
                repeat,
                published: task.published,
            }
        };
        let comparisons: Vec<Comparison> = trials.iter().map(comparison).collect();

        if let Some(path) = &self.report {
            outputs.write_bytes(path, findings::page(source, &comparisons).render())?;
        }
        outputs.commit()?;
        let mut json = json!({
            "data": source, "synthetic": self.data.is_empty(), "comparisons": comparisons,
            "findings": findings::verdicts(&comparisons),
        });
        let files = written(&[("Report", self.report.as_deref())], &mut json);
        console.result(format_args!("{}\n\n{files}", findings::text(source, &comparisons)), &json)
    }

    /// Trains on examples spread evenly through each class, and tests on the rest.
    fn trial(&self, task: &Task, data: &Data, labels: &Labels, classes: &[usize]) -> Result<Trial> {
        let (mut train, mut test) = (Vec::new(), Vec::new());
        for &class in classes {
            let rows: Vec<usize> =
                (0..data.examples()).filter(|&row| labels.indices()[row] == class).collect();
            ensure!(
                rows.len() >= 2,
                "class {} needs at least two examples, to train and to test",
                labels.names()[class]
            );
            let each = task.each.min(rows.len() / 2);
            let chosen: Vec<usize> = (0..each).map(|k| rows[k * rows.len() / each]).collect();
            test.push(rows.into_iter().filter(|row| !chosen.contains(row)).collect());
            train.push(chosen);
        }
        let part = |rows: &[Vec<usize>]| Part::new(data, &rows[0], &rows[1..].concat());
        Ok(Trial {
            network: task.network,
            train: part(&train)?,
            test: part(&test)?,
            seed: self.seed,
        })
    }
}
