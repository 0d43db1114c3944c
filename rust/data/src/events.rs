//! The summaries in TensorBoard's event logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{Float64Builder, Int64Builder, LargeStringBuilder};
use foldhash::{HashMap, HashSet};
use tfproto_core::message::flat::{Flat, Item};
use tfproto_core::{Chunk, Kind, MAX_DEPTH, Message, MessageType, check, interrupt};

use crate::arrow::{Table, batch_of};
use crate::error::quote;
use crate::records::{Block, Blocks, Size};
use crate::tensors::Tensor;
use crate::{Cause, Error, RecordError, Result};

/// The plugin that marks a tensor as a scalar.
const SCALARS: &str = "scalars";
/// The plugin whose values are all in their metadata.
const HPARAMS: &str = "hparams";
/// TensorBoard's tag and plugins for the events that are not summaries.
const RUN_GRAPH: &str = "__run_graph__";
const GRAPHS: &str = "graphs";
const RUN_METADATA: &str = "graph_tagged_run_metadata";

/// A run's name, and a reader for each of its files.
pub type Run = (String, Vec<Box<dyn Blocks>>);

/// One value of one summary.
struct Point<'a> {
    run: &'a str,
    tag: &'a str,
    /// The name of TensorBoard's plugin for it, which is empty for a tensor that names none.
    plugin: &'a str,
    step: i64,
    wall_time: f64,
    /// `None` unless it is a scalar.
    value: Option<f64>,
}

/// What a run has of one kind under one tag.
pub struct Series {
    pub plugin: String,
    pub count: u64,
    pub last_step: i64,
    pub last_value: Option<f64>,
}

/// A run's series, each with its tag, in the order of their tags and plugins.
pub type Tagged = Vec<(String, Series)>;

/// The series of one tag, by plugin.
type Kinds = BTreeMap<String, Series>;

/// Every scalar in the order of the files, or those that have one of `tags`.
pub fn scalars(
    event: &'static MessageType,
    runs: Vec<Run>,
    tags: Option<Vec<String>>,
) -> Result<Table> {
    let [mut run, mut tag] = [(); 2].map(|()| LargeStringBuilder::new());
    let [mut wall_time, mut value] = [(); 2].map(|()| Float64Builder::new());
    let mut step = Int64Builder::new();
    read(event, runs, tags.map(HashSet::from_iter), |point| {
        let Some(number) = point.value else { return };
        run.append_value(point.run);
        tag.append_value(point.tag);
        step.append_value(point.step);
        wall_time.append_value(point.wall_time);
        value.append_value(number);
    })?;
    let columns: Vec<(_, ArrayRef)> = vec![
        ("run", Arc::new(run.finish())),
        ("tag", Arc::new(tag.finish())),
        ("step", Arc::new(step.finish())),
        ("wall_time", Arc::new(wall_time.finish())),
        ("value", Arc::new(value.finish())),
    ];
    let rows = columns[0].1.len();
    Ok(batch_of(columns, rows)?.into())
}

/// Each run's tags of every kind, in memory that does not grow with the number of points.
pub fn series(event: &'static MessageType, runs: Vec<Run>) -> Result<Vec<(String, Tagged)>> {
    let of_run = |run: Run| {
        let (name, mut tags) = (run.0.clone(), HashMap::<String, Kinds>::default());
        read(event, vec![run], None, |Point { tag, plugin, step, value, .. }| {
            if let Some(known) = tags.get_mut(tag).and_then(|kinds| kinds.get_mut(plugin)) {
                (known.count, known.last_step, known.last_value) = (known.count + 1, step, value);
            } else {
                let new =
                    Series { plugin: plugin.into(), count: 1, last_step: step, last_value: value };
                tags.entry(tag.into()).or_default().insert(plugin.into(), new);
            }
        })?;
        let sorted = BTreeMap::from_iter(tags)
            .into_iter()
            .flat_map(|(tag, kinds)| kinds.into_values().map(move |series| (tag.clone(), series)));
        Ok((name, sorted.collect()))
    };
    runs.into_iter().map(of_run).collect()
}

fn read(
    event: &'static MessageType,
    runs: Vec<Run>,
    tags: Option<HashSet<String>>,
    mut see: impl FnMut(Point),
) -> Result<()> {
    let mut block = Block::default();
    for (run, files) in runs {
        let mut reader = RunReader { run, tags: tags.as_ref(), plugins: HashMap::default() };
        for mut file in files {
            while fill_from_log(&mut *file, &mut block)? {
                interrupt::poll()?;
                for (row, record) in block.records().enumerate() {
                    let Err(error) = reader.event(event, record, &mut see) else { continue };
                    file.pass_over(match error {
                        Error::Core(error) => block.place(row).blame(error),
                        Error::Value(reason) => block.place(row).error(Cause::Unfit(reason)),
                        other => other,
                    })?;
                }
            }
        }
    }
    Ok(())
}

/// A log that ends inside a record is still being written, so that is its end for now.
fn fill_from_log(file: &mut dyn Blocks, block: &mut Block) -> Result<bool> {
    let is_unfinished = |error: &RecordError| matches!(error.cause, Cause::Truncated(_));
    let found = match file.fill(block, Size::SMALL) {
        Err(Error::Record(error)) if is_unfinished(&error) => false,
        other => other?,
    };
    block.damage.retain(|error| !is_unfinished(error));
    block.report(file.on_damage())?;
    Ok(found)
}

struct RunReader<'t> {
    run: String,
    tags: Option<&'t HashSet<String>>,
    /// Some writers name a tag's plugin in its first value only.
    plugins: HashMap<String, Plugin>,
}

struct Plugin {
    name: String,
    /// What gave the name. Other writers repeat it in every value, and it is not read again.
    /// It is empty if the name comes from the form of a value, such as `simple_value`.
    metadata: Vec<u8>,
}

impl RunReader<'_> {
    fn event(
        &mut self,
        ty: &'static MessageType,
        bytes: &[u8],
        see: &mut impl FnMut(Point),
    ) -> Result<()> {
        check(ty, bytes)?;
        with_items(ty, bytes, |items| {
            let (mut wall_time, mut step, mut content) = (0.0, 0, None);
            for item in items {
                match item.field.name {
                    "wall_time" => wall_time = f64::from_bits(item.number),
                    "step" => step = item.number as i64,
                    "summary" | "graph_def" | "tagged_run_metadata" => content = Some(item),
                    _ => {}
                }
            }
            let Some(content) = content else {
                if items.is_empty() && !bytes.is_empty() {
                    return Err(Error::Value("it is no Event, so this is no event log".into()));
                }
                return Ok(());
            };
            let mut other = |tag: &str, plugin| {
                see(Point { run: &self.run, tag, plugin, step, wall_time, value: None });
                Ok(())
            };
            match content.field.name {
                "graph_def" => other(RUN_GRAPH, GRAPHS),
                "tagged_run_metadata" => inside(content, |items| {
                    other(named(items, "tag").map_or("", text), RUN_METADATA)
                }),
                _ => inside(content, |values| {
                    let mut one = |items: &[Item]| self.value(items, step, wall_time, see);
                    values.iter().try_for_each(|value| inside(value, &mut one))
                }),
            }
        })
    }

    fn value(
        &mut self,
        items: &[Item],
        step: i64,
        wall_time: f64,
        see: &mut impl FnMut(Point),
    ) -> Result<()> {
        let tag = named(items, "tag").or_else(|| named(items, "node_name")).map_or("", text);
        if self.tags.is_some_and(|tags| !tags.contains(tag)) {
            return Ok(());
        }
        let data = items.iter().find(|item| item.field.oneof.is_some());
        let (plugin, value) = match data.filter(|data| data.field.name != "tensor") {
            Some(data) => self.old_form(tag, data),
            None => {
                let metadata = named(items, "metadata").filter(|item| !item.bytes.is_empty());
                let mut known = self.plugins.get(tag);
                if let Some(new) = metadata.filter(|m| known.is_none_or(|k| k.metadata != m.bytes))
                {
                    self.learn_plugin(tag, new)?;
                    known = self.plugins.get(tag);
                }
                let plugin = known.map_or("", |known| &known.name);
                match data {
                    None if plugin != HPARAMS => return Ok(()),
                    Some(tensor) if plugin == SCALARS => match scalar(tag, tensor) {
                        // No metadata has called it a scalar, so it is no damaged one.
                        Err(Error::Value(_)) if known.is_some_and(|k| k.metadata.is_empty()) => {
                            ("", None)
                        }
                        value => (plugin, Some(value?)),
                    },
                    _ => (plugin, None),
                }
            }
        };
        see(Point { run: &self.run, tag, plugin, step, wall_time, value });
        Ok(())
    }

    /// The plugin and the number of a value that is no tensor. If it is its tag's first, later
    /// tensors that name no plugin have the same one.
    fn old_form(&mut self, tag: &str, data: &Item) -> (&'static str, Option<f64>) {
        let (plugin, value) = match data.field.name {
            "simple_value" => (SCALARS, Some(f32::from_bits(data.number as u32).into())),
            "image" => ("images", None),
            "audio" => ("audio", None),
            _ => ("histograms", None),
        };
        if !self.plugins.contains_key(tag) {
            self.plugins.insert(tag.into(), Plugin { name: plugin.into(), metadata: Vec::new() });
        }
        (plugin, value)
    }

    fn learn_plugin(&mut self, tag: &str, metadata: &Item) -> Result<()> {
        let mut learn = |plugin_data: &[Item]| {
            if let Some(name) = named(plugin_data, "plugin_name").map(text) {
                let plugin = Plugin { name: name.into(), metadata: metadata.bytes.into() };
                self.plugins.insert(tag.into(), plugin);
            }
            Ok(())
        };
        inside(metadata, |items| {
            named(items, "plugin_data").map_or(Ok(()), |data| inside(data, &mut learn))
        })
    }
}

fn scalar(tag: &str, tensor: &Item) -> Result<f64> {
    let unfit = |reason: &str| Error::Value(format!("the scalar {}: {reason}", quote(tag)));
    let Kind::Message(ty) = tensor.field.kind else { return Err(unfit("it is no tensor")) };
    let message = Message::checked(ty, Chunk::borrowed(tensor.bytes), MAX_DEPTH as u8);
    match Tensor::read(&*message.level()?) {
        Ok(tensor) => tensor.scalar().ok_or_else(|| unfit("it is not one real number")),
        Err(Error::Value(reason) | Error::Type(reason)) => Err(unfit(&reason)),
        Err(other) => Err(other),
    }
}

/// Gives `see` the live values of a checked message.
#[inline]
fn with_items(
    ty: &'static MessageType,
    bytes: &[u8],
    see: impl FnOnce(&[Item]) -> Result<()>,
) -> Result<()> {
    let mut spare = Vec::new();
    let mut flat = Flat::default();
    flat.read(ty, bytes, &mut spare)?;
    see(flat.items())
}

#[inline]
fn inside(message: &Item, see: impl FnOnce(&[Item]) -> Result<()>) -> Result<()> {
    message.field.kind.message().map_or(Ok(()), |ty| with_items(ty, message.bytes, see))
}

#[inline]
fn named<'i, 'a>(items: &'i [Item<'a>], name: &str) -> Option<&'i Item<'a>> {
    items.iter().find(|item| item.field.name == name)
}

/// The check has seen that it is UTF-8.
#[inline]
fn text<'a>(item: &Item<'a>) -> &'a str {
    str::from_utf8(item.bytes).unwrap_or_default()
}
