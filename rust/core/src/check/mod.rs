//! Checks a whole input against its type, so that no later read can fail. It allocates nothing.

mod locate;
mod plan;
pub(crate) mod scan;

pub(crate) use plan::Plan;
use plan::{Action, Step};

use crate::error::Fault;
use crate::wire::{self, WireType, message_set};
use crate::{DecodeError, Error, Kind, MAX_DEPTH, MAX_SIZE, MessageType, Result, Shape, interrupt};

/// Checks that `bytes` is a valid message of type `ty`, and gives the levels below its root.
#[inline]
pub fn check(ty: &'static MessageType, bytes: &[u8]) -> Result<u8> {
    let mut checker = Checker { bytes, deepest: 0, next_poll: interrupt::STRIDE, stop: None };
    if bytes.len() > MAX_SIZE {
        checker.fail(0, Fault::TooLarge);
    } else {
        checker.message(Plan::of(ty), 0, bytes.len(), 0);
    }
    match checker.stop {
        None => Ok(checker.deepest as u8),
        Some(stop) => Err(stop.into_error(ty, bytes)),
    }
}

struct Checker<'a> {
    bytes: &'a [u8],
    deepest: usize,
    next_poll: usize,
    stop: Option<Stop>,
}

enum Stop {
    Fault(Fault, usize),
    Interrupted,
}

impl Stop {
    #[cold]
    fn into_error(self, ty: &'static MessageType, bytes: &[u8]) -> Error {
        let Self::Fault(fault, offset) = self else { return Error::Interrupted };
        let path =
            if fault == Fault::TooLarge { String::new() } else { locate::path(ty, bytes, offset) };
        DecodeError { fault, type_name: ty.full_name, offset, path, index: None }.into()
    }
}

/// The position that stands for "stop": it is past the end of every message.
const STOPPED: usize = usize::MAX;

impl Checker<'_> {
    /// Checks the fields in `at..end`, and says whether they are valid.
    ///
    /// The loop takes the usual field, which has a one-byte key and then a byte under 128, and
    /// accepts only what is surely valid. [`Self::any_field`] judges all the rest.
    fn message(&mut self, plan: &'static Plan, mut at: usize, end: usize, depth: usize) -> bool {
        let bytes = self.bytes;
        self.deepest = self.deepest.max(depth);
        while at < end {
            if let Some(&[key, byte]) = bytes.get(at..at + 2)
                && byte < 0x80
            {
                let (start, len) = (at + 2, usize::from(byte));
                let next = start + len;
                match plan.action(key) {
                    Action::Varint if start <= end => {
                        at = start;
                        continue;
                    }
                    Action::Text if next <= end && scan::is_ascii(bytes, start, len) => {
                        at = next;
                        continue;
                    }
                    Action::Message if next <= end && depth < MAX_DEPTH => {
                        let valid = self.message(plan.child(key), start, next, depth + 1);
                        at = if valid { next } else { STOPPED };
                        continue;
                    }
                    Action::Opaque if next <= end => {
                        at = next;
                        continue;
                    }
                    _ => {}
                }
            }
            at = self.any_field(plan, at, end, depth);
        }
        at == end
    }

    /// Checks the field at `at`, and gives the position after it.
    #[inline(never)]
    fn any_field(&mut self, plan: &'static Plan, at: usize, end: usize, depth: usize) -> usize {
        if at >= self.next_poll {
            self.next_poll = at + interrupt::STRIDE;
            if interrupt::poll().is_err() {
                self.stop = Some(Stop::Interrupted);
                return STOPPED;
            }
        }
        self.read_field(plan, at, end, depth).unwrap_or_else(|fault| self.fail(at, fault))
    }

    #[inline(always)]
    fn read_field(
        &mut self,
        plan: &'static Plan,
        at: usize,
        end: usize,
        depth: usize,
    ) -> Result<usize, Fault> {
        let mut rest = &self.bytes[at..end];
        let (number, wire) = wire::key(&mut rest)?;
        if wire == WireType::StartGroup {
            return self.group(plan.ty, number, end - rest.len(), end, depth);
        }
        if wire != WireType::LengthDelimited {
            wire::payload(number, wire, &mut rest)?;
            return Ok(end - rest.len());
        }
        let value = wire::delimited(&mut rest)?;
        let next = end - rest.len();
        match plan.delimited(number) {
            Step::Child(child) => return self.child(child, next - value.len(), next, next, depth),
            Step::Text if !scan::is_utf8(value) => return Err(Fault::BadUtf8),
            Step::Varints if !scan::is_varints(value) => return Err(Fault::BadPacked),
            Step::Fixed(width) if value.len() & (usize::from(width) - 1) != 0 => {
                return Err(Fault::BadPacked);
            }
            _ => {}
        }
        Ok(next)
    }

    #[inline(always)]
    fn child(
        &mut self,
        plan: &'static Plan,
        start: usize,
        end: usize,
        next: usize,
        depth: usize,
    ) -> Result<usize, Fault> {
        if depth >= MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        Ok(if self.message(plan, start, end, depth + 1) { next } else { STOPPED })
    }

    #[cold]
    fn group(
        &mut self,
        ty: &'static MessageType,
        number: u32,
        start: usize,
        end: usize,
        depth: usize,
    ) -> Result<usize, Fault> {
        let group = wire::group(number, &self.bytes[start..end], MAX_DEPTH - depth)?;
        self.deepest = self.deepest.max(depth + group.depth);
        let next = end - group.rest.len();
        let known = if ty.is_message_set && number == message_set::ITEM {
            message_set::item(group.body).and_then(|(number, body)| Some((ty.field(number)?, body)))
        } else {
            ty.field(number).filter(|field| field.is_group()).map(|field| (field, group.body))
        };
        match known.map(|(field, body)| (field.kind, field.shape, body)) {
            Some((Kind::Message(child), Shape::Singular | Shape::Repeated, body)) => {
                let start = body.as_ptr().addr() - self.bytes.as_ptr().addr();
                self.child(Plan::of(child), start, start + body.len(), next, depth)
            }
            _ => Ok(next),
        }
    }

    #[cold]
    fn fail(&mut self, at: usize, fault: Fault) -> usize {
        self.stop = Some(Stop::Fault(fault, at));
        STOPPED
    }
}
