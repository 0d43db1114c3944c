//! Arrow arrays that are filled from the values of a field.
//!
//! Rows are set by index, in ascending order, so a field that is unset costs nothing. A plain
//! record goes straight into its column. Wherever protobuf's rules take more than "the last scalar
//! wins, and lists append", the core works out the field's value.

mod finish;

use tfproto_core::interrupt::{self, STRIDE};
use tfproto_core::message::Unpacker;
use tfproto_core::wire::{Payload, WireRecords, WireType};
use tfproto_core::{Chunk, Field, Kind, MAX_DEPTH, Message, MessageType, Shape, Value};

use crate::foreign::Wires;

/// Counts slots, since a few bytes of input can stand for a row of a very wide struct.
pub(super) struct Budget {
    /// How many are left.
    pub slots: usize,
    /// Why the message has no form as columns. The builders are of no use once this is set.
    pub refusal: Option<String>,
    /// Why the core could not read the message, to the same effect.
    pub failure: Option<tfproto_core::Error>,
    /// Whether a field may have come with a wire type that is not its own.
    pub may_clash: bool,
}

impl Budget {
    pub fn new(slots: usize) -> Self {
        Self { slots, refusal: None, failure: None, may_clash: false }
    }

    /// Leaves no slots, so that the rest of the message is skipped.
    #[cold]
    fn fail(&mut self, error: tfproto_core::Error) {
        self.slots = 0;
        self.failure.get_or_insert(error);
    }

    #[cold]
    fn suspect_clash(&mut self) {
        self.may_clash = true;
    }

    /// Takes `weight` slots for each of `count` values, and says whether to go on with them. Each
    /// [`STRIDE`] of slots it looks for an interrupt, since one message can hold any number.
    #[inline]
    pub fn spend(&mut self, count: usize, weight: usize) -> bool {
        let Some(left) = self.slots.checked_sub(count.saturating_mul(weight)) else {
            return self.run_out();
        };
        std::mem::replace(&mut self.slots, left) / STRIDE == left / STRIDE
            || interrupt::poll().map_err(|error| self.fail(error)).is_ok()
    }

    #[cold]
    fn run_out(&mut self) -> bool {
        let reason = "the columns would be nearly all gaps, and over the limit";
        self.refusal.get_or_insert_with(|| format!("{reason}: pick fewer with fields="));
        false
    }
}

#[derive(Clone)]
pub(super) struct Builder {
    field: &'static Field,
    data: Data,
    /// Whether a row that was not set is null. Otherwise it is zero or empty.
    is_nullable: bool,
    is_set: Vec<bool>,
    /// One more than the last row that was set, for all but numbers.
    rows: usize,
}

/// An `ends` holds where each row that was set ends, one place on, and zero for the other rows.
#[derive(Clone)]
enum Data {
    /// Bit patterns, as [`Kind`] describes them. Bools and enums are narrow until the end.
    Narrow(Vec<u32>),
    Wide(Vec<u64>),
    /// A message without fields. DuckDB and Parquet refuse an empty struct, so it reads as `true`.
    Marker,
    /// Strings, bytes or encoded messages, and where the last one starts.
    Bytes {
        ends: Vec<i64>,
        data: Vec<u8>,
        last: usize,
    },
    Struct(Struct),
    List {
        ends: Vec<i64>,
        len: usize,
        items: Box<Builder>,
    },
    Map {
        ends: Vec<i64>,
        len: usize,
        keys: Box<Builder>,
        values: Box<Builder>,
    },
}

/// The columns of a message's fields.
#[derive(Clone)]
pub(super) struct Struct {
    ty: &'static MessageType,
    columns: Vec<Builder>,
    /// By field number: the field's column. Empty if the numbers are too large for a table.
    routes: Vec<Route>,
    /// The slots that one row takes, apart from the elements of its lists.
    pub weight: usize,
}

/// What to do with a record. Each number is the place of a column.
#[derive(Clone, Copy)]
enum Route {
    /// It has no column.
    Skip(Wires),
    /// The commonest case of the next: a varint that is stored as it is, with no null to clear.
    Integer(u16),
    /// To a column of numbers or strings, or of lists, if the record has the wire type.
    Plain(u16, WireType),
    /// To a column whose value may depend on later records.
    Ruled(u16),
}

const MAX_ROUTED_NUMBER: usize = 2048;

impl Route {
    fn new(field: &Field, at: u16) -> Self {
        match (field.shape, field.kind) {
            (Shape::Map { .. }, _) | (Shape::Singular, Kind::Message(_)) => Self::Ruled(at),
            (_, Kind::Enum(ty)) if ty.closed => Self::Ruled(at),
            (_, Kind::String) if !field.strict_utf8 => Self::Ruled(at),
            _ if field.oneof.is_some() => Self::Ruled(at),
            (Shape::Singular, kind)
                if field.wire == WireType::Varint && !field.has_presence && !is_coded(kind) =>
            {
                Self::Integer(at)
            }
            _ => Self::Plain(at, field.wire),
        }
    }
}

/// Whether a number takes more decoding than to be cut to its column's width.
#[inline(always)]
fn is_coded(kind: Kind) -> bool {
    matches!(kind, Kind::SInt32 | Kind::SInt64 | Kind::Bool)
}

impl Struct {
    pub fn new(ty: &'static MessageType, columns: Vec<Builder>) -> Self {
        let largest = columns.iter().map(|column| column.field.number as usize).max().unwrap_or(0);
        let mut routes = Vec::new();
        if largest <= MAX_ROUTED_NUMBER && !ty.is_message_set {
            let small = ty.fields().iter().filter(|f| f.number as usize <= MAX_ROUTED_NUMBER);
            let last = small.clone().map(|field| field.number as usize).max().unwrap_or(0);
            routes.resize(last.max(largest) + 1, Route::Skip(Wires::ANY));
            for field in small {
                routes[field.number as usize] = Route::Skip(Wires::of(field));
            }
            for (at, Builder { field, .. }) in (0..).zip(&columns) {
                routes[field.number as usize] = Route::new(field, at);
            }
        }
        Self { ty, weight: 1 + columns.iter().map(Builder::weight).sum::<usize>(), columns, routes }
    }

    /// Sets a row from checked bytes.
    pub fn set(&mut self, row: usize, bytes: &[u8], budget: &mut Budget) {
        if self.routes.is_empty() {
            return self.set_unrouted(row, bytes, budget);
        }
        let mut records = WireRecords(bytes);
        while let Some((number, payload)) = records.next() {
            match (self.routes.get(number as usize), payload) {
                (Some(&Route::Integer(at)), Payload::Varint(raw)) => {
                    self.columns[usize::from(at)].data.store(row, raw);
                }
                (Some(&Route::Plain(at, wire)), _) if payload.wire_type() == wire => {
                    self.columns[usize::from(at)].add(row, payload, budget);
                }
                (Some(&Route::Plain(at, _)), Payload::Delimited(run)) => {
                    self.columns[usize::from(at)].add_run(row, run, budget);
                }
                (Some(&Route::Ruled(at)), _) => {
                    self.columns[usize::from(at)].settle(row, payload, records.0, bytes, budget);
                }
                (Some(&Route::Skip(wires)), _) if wires.has(payload.wire_type()) => {}
                (Some(_), _) => budget.suspect_clash(),
                (None, _) => {}
            }
        }
    }

    #[cold]
    fn set_unrouted(&mut self, row: usize, bytes: &[u8], budget: &mut Budget) {
        budget.suspect_clash();
        self.set_message(row, &checked(self.ty, bytes), budget);
    }

    fn set_message(&mut self, row: usize, message: &Message, budget: &mut Budget) {
        if let Some(bytes) = message.as_bytes().filter(|_| !self.routes.is_empty()) {
            return self.set(row, bytes, budget);
        }
        let level = match message.level() {
            Ok(level) => level,
            Err(error) => return budget.fail(error),
        };
        for column in &mut self.columns {
            if let Some(value) = level.get(column.field) {
                column.set(row, value, budget);
            }
        }
    }
}

fn checked<'a>(ty: &'static MessageType, bytes: &'a [u8]) -> Message<'a> {
    Message::checked(ty, Chunk::borrowed(bytes), MAX_DEPTH as u8)
}

impl Data {
    #[inline(always)]
    fn store(&mut self, row: usize, number: u64) {
        match self {
            Self::Narrow(values) => store(values, row, number as u32),
            Self::Wide(values) => store(values, row, number),
            _ => {}
        }
    }
}

/// Sets a value of a vector that grows with zeros.
#[inline(always)]
fn store<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
    #[cold]
    fn grow<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
        values.resize(at * 2 + 64, T::default());
        values[at] = value;
    }
    match values.get_mut(at) {
        Some(slot) => *slot = value,
        None => grow(values, at, value),
    }
}

impl Builder {
    fn new(field: &'static Field, data: Data) -> Self {
        // Every key and value of a map is set, so that no bit has to say so.
        let is_nullable = field.has_presence && !field.owner.is_map_entry();
        Self { field, data, is_nullable, is_set: Vec::new(), rows: 0 }
    }

    pub fn leaf(field: &'static Field) -> Self {
        let data = match field.kind {
            Kind::String | Kind::Bytes | Kind::Message(_) => {
                Data::Bytes { ends: Vec::new(), data: Vec::new(), last: 0 }
            }
            Kind::Double | Kind::Int64 | Kind::UInt64 | Kind::SInt64 => Data::Wide(Vec::new()),
            Kind::Fixed64 | Kind::SFixed64 => Data::Wide(Vec::new()),
            _ => Data::Narrow(Vec::new()),
        };
        Self::new(field, data)
    }

    pub fn marker(field: &'static Field) -> Self {
        Self::new(field, Data::Marker)
    }

    pub fn nested(field: &'static Field, columns: Struct) -> Self {
        Self::new(field, Data::Struct(columns))
    }

    pub fn list(field: &'static Field, items: Self) -> Self {
        Self::new(field, Data::List { ends: Vec::new(), len: 0, items: items.into() })
    }

    pub fn map(field: &'static Field, keys: Self, values: Self) -> Self {
        let (keys, values) = (keys.into(), values.into());
        Self::new(field, Data::Map { ends: Vec::new(), len: 0, keys, values })
    }

    #[inline]
    fn weight(&self) -> usize {
        if let Data::Struct(columns) = &self.data { columns.weight } else { 1 }
    }

    /// Takes a record of the field's own wire type: an element of a list, or else the row's value.
    #[inline(always)]
    fn add(&mut self, row: usize, payload: Payload, budget: &mut Budget) {
        let Data::List { ends, len, items } = &mut self.data else {
            return self.set_payload(row, payload, budget);
        };
        if budget.spend(1, items.weight()) {
            items.set_payload(*len, payload, budget);
            *len += 1;
            store(ends, row + 1, *len as i64);
        }
    }

    /// Sets a row's final value at the field's first record, which `rest` follows in `whole`.
    #[inline(never)]
    fn settle(
        &mut self,
        row: usize,
        first: Payload,
        rest: &[u8],
        whole: &[u8],
        budget: &mut Budget,
    ) {
        let field = self.field;
        if self.rows > row {
            return;
        }
        if first.wire_type() != field.wire {
            budget.suspect_clash();
        }
        // A child that comes once has nothing to merge with, or to be displaced by.
        if matches!(self.data, Data::Struct(_))
            && first.wire_type() == field.wire
            && !WireRecords(rest).any(|(number, _)| number == field.number || field.oneof.is_some())
        {
            self.set_payload(row, first, budget);
        } else if let Some(value) = checked(field.owner, whole).get(field) {
            self.set(row, &value, budget);
        }
        self.rows = row + 1;
    }

    /// Takes a packed run. For any field but a list of numbers, it is an unknown field.
    #[inline(never)]
    fn add_run(&mut self, row: usize, run: &[u8], budget: &mut Budget) {
        if let Data::List { ends, len, items } = &mut self.data
            && self.field.kind.is_number()
            && budget.spend(run.len(), 1)
        {
            for number in Unpacker::new(self.field.kind, run) {
                items.set_number(*len, number);
                *len += 1;
            }
            store(ends, row + 1, *len as i64);
        } else {
            budget.suspect_clash();
        }
    }

    #[inline(always)]
    fn mark(&mut self, row: usize) {
        if self.is_nullable {
            store(&mut self.is_set, row, true);
        }
    }

    #[inline(always)]
    fn set_payload(&mut self, row: usize, payload: Payload, budget: &mut Budget) {
        let raw = match payload {
            Payload::Varint(raw) | Payload::Fixed64(raw) => raw,
            Payload::Fixed32(raw) => raw.into(),
            Payload::Delimited(bytes) | Payload::Group(bytes) => {
                return self.set_bytes(row, bytes, budget);
            }
        };
        let kind = self.field.kind;
        self.set_number(row, if is_coded(kind) { kind.decode(raw) } else { raw });
    }

    #[inline(always)]
    fn set_number(&mut self, row: usize, number: u64) {
        self.mark(row);
        self.data.store(row, number);
    }

    /// Sets a string, or a message that lies in one piece.
    #[inline(always)]
    fn set_bytes(&mut self, row: usize, bytes: &[u8], budget: &mut Budget) {
        self.mark(row);
        match &mut self.data {
            Data::Struct(columns) => columns.set(row, bytes, budget),
            Data::Bytes { ends, data, last } => {
                if std::mem::replace(&mut self.rows, row + 1) > row {
                    data.truncate(*last);
                }
                *last = data.len();
                data.extend_from_slice(bytes);
                store(ends, row + 1, data.len() as i64);
            }
            _ => {}
        }
    }

    /// Sets a row to a whole value from the core.
    fn set(&mut self, row: usize, value: &Value, budget: &mut Budget) {
        let field = self.field;
        match (&mut self.data, value) {
            (Data::List { ends, len, items }, _) => {
                let elements = value.elements(field.kind);
                if budget.spend(elements.remaining(), items.weight()) {
                    for element in elements {
                        items.set(*len, &element, budget);
                        *len += 1;
                    }
                    store(ends, row + 1, *len as i64);
                }
            }
            (Data::Map { ends, len, keys, values }, _) => {
                if budget.spend(value.entries().len(), 1 + values.weight()) {
                    for (key, value) in value.entries() {
                        keys.set(*len, key, budget);
                        values.set(*len, value, budget);
                        *len += 1;
                    }
                    store(ends, row + 1, *len as i64);
                }
            }
            (Data::Struct(columns), Value::Message(message)) => {
                columns.set_message(row, message, budget);
                self.mark(row);
            }
            (_, Value::Message(message)) => match message.contiguous() {
                Ok(bytes) => self.set_bytes(row, &bytes, budget),
                Err(error) => budget.fail(error),
            },
            (_, Value::Bytes(bytes)) => {
                if field.kind == Kind::String
                    && !field.strict_utf8
                    && str::from_utf8(bytes).is_err()
                {
                    let reason = "is not valid UTF-8, as an Arrow string must be";
                    budget.refusal = Some(format!("{} {reason}", field.full_name));
                }
                self.set_bytes(row, bytes, budget);
            }
            _ => self.set_number(row, value.number()),
        }
    }
}
