//! Messages of any type as a table with a column for each field.

use arrow_array::RecordBatch;
use tfproto_core::interrupt::Ticker;
use tfproto_core::{Field, Kind, MessageType, Shape, check};

use super::builder::{Budget, Builder, Struct};
use super::{Convert, batch_of};
use crate::error::quote;
use crate::foreign::refuse_foreign;
use crate::{Batch, Cause, Error, Result, slot_limit};

/// The most columns, nested ones included. A few types that hold each other can make very many.
const MAX_COLUMNS: usize = 20_000;
/// Arrow's C interface in pyarrow reads 64 levels, and a map of messages takes three.
const MAX_LEVELS: usize = 20;

/// The columns of a message type.
pub struct MessageColumns {
    ty: &'static MessageType,
    empty: Struct,
}

/// Dotted paths, each less the names that led here. `None` stands for every field.
type Wanted<'p> = Option<Vec<&'p str>>;

impl MessageColumns {
    /// `paths` picks and orders the columns. A path such as `a.b` picks within a nested message.
    pub fn new(ty: &'static MessageType, paths: Option<&[String]>) -> Result<Self> {
        let wanted = paths.map(|paths| paths.iter().map(String::as_str).collect());
        let empty = Planner { path: Vec::new(), columns: 0 }.fields(ty, wanted)?;
        Ok(Self { ty, empty })
    }
}

impl Convert for MessageColumns {
    fn convert(&self, batch: &Batch, _: usize) -> Result<RecordBatch> {
        let (mut columns, mut ticker) = (self.empty.clone(), Ticker::default());
        let mut budget = Budget::new(slot_limit(batch.bytes));
        for (row, record) in batch.records.iter().enumerate() {
            check(self.ty, record).map_err(|error| batch.place(row).blame(error))?;
            if budget.spend(1, columns.weight) {
                columns.set(row, record, &mut budget);
            }
            if budget.may_clash {
                budget.may_clash = false;
                refuse_foreign(self.ty, batch, row)?;
            }
            if let Some(error) = budget.failure.take() {
                return Err(error.into());
            }
            if let Some(reason) = budget.refusal.take() {
                return Err(batch.place(row).error(Cause::Unfit(reason)));
            }
            ticker.tick(record.len() + columns.weight)?;
        }
        batch.charge(slot_limit(batch.bytes) - budget.slots);
        batch_of(columns.finish(batch.records.len())?, batch.records.len())
    }
}

struct Planner {
    /// The types from the root down to the one whose fields are being planned.
    path: Vec<&'static MessageType>,
    columns: usize,
}

impl Planner {
    fn fields(&mut self, ty: &'static MessageType, wanted: Wanted) -> Result<Struct> {
        self.path.push(ty);
        let mut columns = Vec::new();
        for (field, wanted) in choose(ty, wanted)? {
            self.columns += 1;
            if self.columns > MAX_COLUMNS {
                return Err(Error::Value(format!(
                    "{} has over {MAX_COLUMNS} nested columns: pick some with fields=",
                    self.path[0].full_name
                )));
            }
            let builder = match field.shape {
                Shape::Singular => self.element(field, wanted)?,
                Shape::Repeated => Builder::list(field, self.element(field, wanted)?),
                Shape::Map { key, value } => {
                    Builder::map(field, Builder::leaf(key), self.element(value, wanted)?)
                }
            };
            columns.push(builder);
        }
        self.path.pop();
        Ok(Struct::new(ty, columns))
    }

    /// The column for one value of `field`.
    fn element(&mut self, field: &'static Field, wanted: Wanted) -> Result<Builder> {
        let has_room = self.path.len() < MAX_LEVELS;
        match (field.kind, &wanted) {
            (Kind::Message(ty), None) if ty.fields().is_empty() => Ok(Builder::marker(field)),
            (Kind::Message(ty), None) if self.path.contains(&ty) || !has_room => {
                Ok(Builder::leaf(field))
            }
            (Kind::Message(ty), _) if has_room => {
                Ok(Builder::nested(field, self.fields(ty, wanted)?))
            }
            (_, None) => Ok(Builder::leaf(field)),
            (_, Some(paths)) => Err(Error::Value(format!(
                "there is no column {} within {}",
                quote(paths[0]),
                field.full_name
            ))),
        }
    }
}

/// The fields of `ty` that are wanted, in order, each with what is wanted within it.
fn choose<'p>(
    ty: &'static MessageType,
    wanted: Wanted<'p>,
) -> Result<Vec<(&'static Field, Wanted<'p>)>> {
    let Some(paths) = wanted else {
        let extensions = ty.fields().iter().filter(|field| field.is_extension);
        return Ok(ty.declared_fields().chain(extensions).map(|field| (field, None)).collect());
    };
    let mut chosen: Vec<(&Field, Wanted)> = Vec::new();
    for path in paths {
        // An extension's name has dots of its own.
        let (name, rest) = match path.split_once('.') {
            Some((name, rest)) if ty.field_named(path).is_none() => (name, Some(rest)),
            _ => (path, None),
        };
        let field = ty.field_named(name).ok_or_else(|| {
            let names: Vec<_> = ty.declared_fields().map(|field| field.name).collect();
            let (ty, name) = (ty.full_name, quote(name));
            Error::Value(format!("{ty} has no field {name}: it has {}", names.join(", ")))
        })?;
        match (chosen.iter_mut().find(|(other, _)| *other == field), rest) {
            (None, rest) => chosen.push((field, rest.map(|rest| vec![rest]))),
            (Some((_, Some(within))), Some(rest)) => within.push(rest),
            (Some((_, within)), _) => *within = None,
        }
    }
    Ok(chosen)
}
