//! Searches and rewrites of a whole tree. They see live values only, and never enter an `Any`.

use super::path::{Path, Segment};
use super::{Level, Message, Value};
use crate::interrupt::{STEPS, Ticker};
use crate::wire::WireRecords;
use crate::{Error, Field, MessageType, Result, Shape};

impl<'a> Message<'a> {
    /// Every message of type `target` in the tree, this one included, parents first.
    pub fn find_all(&self, target: &'static MessageType) -> Result<Vec<Self>> {
        let (mut found, mut pending, mut ticker) =
            (Vec::new(), vec![self.clone()], Ticker::default());
        while let Some(message) = pending.pop() {
            ticker.tick_with(message.size(), || Ok(found.try_reserve(found.len().min(STEPS))?))?;
            if message.ty.can_hold(target) {
                let (level, first) = (message.to_level()?, pending.len());
                let fields = level.fields().iter().filter(|(field, _)| leads_to(field, target));
                for child in fields.flat_map(|(_, value)| value.messages()) {
                    pending.push(child.clone());
                    ticker.tick_with(0, || Ok(pending.try_reserve(pending.len().min(STEPS))?))?;
                }
                pending[first..].reverse();
            }
            if message.ty == target {
                found.push(message);
            }
        }
        Ok(found)
    }

    /// Replaces each message of type `target`, this one included, children first. `replace` gives
    /// `None` to keep one. Shadowed data on the way is dropped.
    pub fn transform<E: From<Error>>(
        &self,
        target: &'static MessageType,
        replace: &mut impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        let mut rewriter = Rewriter {
            is_settled: &|message| !message.ty.can_hold(target) && message.is_orderly(),
            enters: &|field| leads_to(field, target),
            edit: |_| false,
            replace: &mut |message| if message.ty == target { replace(message) } else { Ok(None) },
            ticker: Ticker::default(),
        };
        Ok(rewriter.message(self)?.unwrap_or_else(|| self.clone()))
    }

    /// This message without unknown fields or shadowed data, at any depth.
    pub fn discard_unknown_fields(&self) -> Result<Self> {
        let mut rewriter = Rewriter {
            is_settled: &Message::is_small_and_deterministic,
            enters: &|field| field.element().kind.message().is_some(),
            edit: |level| !std::mem::take(&mut level.unknown).is_empty(),
            replace: &mut |_| Ok::<_, Error>(None),
            ticker: Ticker::default(),
        };
        Ok(rewriter.message(self)?.unwrap_or_else(|| self.clone()))
    }

    /// The paths of the required fields that are unset, at any depth. The search ends with the
    /// level that brings them to `enough`, since a path can be far longer than its message.
    pub fn missing_required(&self, enough: usize) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        self.visit(MessageType::may_lack_required, |path, level| {
            for field in
                level.ty().fields().iter().filter(|f| f.is_required() && level.get(f).is_none())
            {
                missing.push(path(Segment::Field(field)));
            }
            missing.len() < enough
        })?;
        Ok(missing)
    }

    /// The path of the first unknown field, at any depth.
    pub fn first_unknown_field(&self) -> Result<Option<String>> {
        let mut first = None;
        self.visit(
            |_| true,
            |path, level| {
                first = WireRecords(level.unknown())
                    .next()
                    .map(|(number, _)| path(Segment::Unknown(number)));
                first.is_none()
            },
        )?;
        Ok(first)
    }

    /// Calls `see` on each level whose type is `wanted`, parents first, until it gives `false`.
    /// Its first argument spells out the path to a member of that level.
    fn visit(
        &self,
        wanted: fn(&'static MessageType) -> bool,
        mut see: impl FnMut(&Spell, &Level) -> bool,
    ) -> Result<()> {
        Tour { wanted, see: &mut see, ticker: Ticker::default() }.message(self, None).map(drop)
    }
}

/// Whether a message of type `target` can be at or below `field`.
fn leads_to(field: &Field, target: &'static MessageType) -> bool {
    field.element().kind.message().is_some_and(|ty| ty == target || ty.can_hold(target))
}

type Replace<'r, 'a, E> = dyn FnMut(&Message<'a>) -> Result<Option<Message<'a>>, E> + 'r;

struct Rewriter<'r, 'a, E> {
    /// A quick test for a message in which nothing has to change. It may miss one.
    is_settled: &'r dyn Fn(&Message<'a>) -> bool,
    enters: &'r dyn Fn(&Field) -> bool,
    /// Edits a level, and says whether it changed.
    edit: fn(&mut Level) -> bool,
    replace: &'r mut Replace<'r, 'a, E>,
    ticker: Ticker,
}

impl<'a, E: From<Error>> Rewriter<'_, 'a, E> {
    /// Gives `None` if nothing changed, so that the message keeps its bytes.
    fn message(&mut self, message: &Message<'a>) -> Result<Option<Message<'a>>, E> {
        self.ticker.tick(message.size())?;
        if (self.is_settled)(message) {
            return (self.replace)(message);
        }
        let mut level = message.to_level()?;
        let mut changed = (self.edit)(&mut level) | level.had_shadowed_data();
        for (field, value) in &mut level.fields {
            if (self.enters)(field) {
                changed |= self.value(value)?;
            }
        }
        let rebuilt = if changed { Some(Message::new(level)?) } else { None };
        Ok((self.replace)(rebuilt.as_ref().unwrap_or(message))?.or(rebuilt))
    }

    fn value(&mut self, value: &mut Value<'a>) -> Result<bool, E> {
        let fold = |changed: bool, value: &mut Value<'a>, this: &mut Self| {
            Ok(changed | this.value(value)?)
        };
        match value {
            Value::Message(child) => Ok(self.message(child)?.map(|new| *child = new).is_some()),
            Value::List(list) => list.thaw().iter_mut().try_fold(false, |c, v| fold(c, v, self)),
            Value::Map(map) => map.make_mut().values_mut().try_fold(false, |c, v| fold(c, v, self)),
            _ => Ok(false),
        }
    }
}

type Spell<'s> = dyn Fn(Segment) -> String + 's;

/// The way from the root to a message, last step first.
struct Trail<'t> {
    field: &'static Field,
    element: Option<Segment<'t>>,
    parent: Option<&'t Trail<'t>>,
}

struct Tour<'v> {
    wanted: fn(&'static MessageType) -> bool,
    see: &'v mut dyn FnMut(&Spell, &Level) -> bool,
    ticker: Ticker,
}

impl Tour<'_> {
    /// Says whether to go on.
    fn message(&mut self, message: &Message, trail: Option<&Trail>) -> Result<bool> {
        if !(self.wanted)(message.ty) {
            return Ok(true);
        }
        self.ticker.tick(message.size())?;
        let level = message.level()?;
        let spell = |last: Segment| {
            let steps = std::iter::successors(trail, |step| step.parent);
            let steps = steps.flat_map(|step| {
                step.element.clone().into_iter().chain([Segment::Field(step.field)])
            });
            let mut path: Vec<_> = [last].into_iter().chain(steps).collect();
            path.reverse();
            Path(path).to_string()
        };
        if !(self.see)(&spell, &level) {
            return Ok(false);
        }
        for (field, value) in
            level.fields().iter().filter(|(field, _)| field.kind.message().is_some())
        {
            for (at, child) in value.messages().enumerate() {
                let element = match field.shape {
                    Shape::Singular => None,
                    Shape::Repeated => Some(Segment::Index(at as isize)),
                    Shape::Map { key, .. } => {
                        Some(Segment::Key(key.kind, value.entries()[at].0.clone()))
                    }
                };
                if !self.message(child, Some(&Trail { field, element, parent: trail }))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
