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

/// How many parents one call of the loop can hold. Deeper ones take another call.
const STACK: usize = 8;

/// More than a key and a length.
const LOOKAHEAD: usize = 16;

/// The position that stands for "stop": it is past the end of every message.
const STOPPED: usize = usize::MAX;

impl<'a> Checker<'a> {
    /// Checks the fields in `at..end`, and says whether they are valid.
    ///
    /// The loop takes the usual field, which has a one-byte key and a short length, and accepts
    /// only what is surely valid. [`Self::any_field`] judges all the rest.
    fn message(&mut self, plan: &'static Plan, at: usize, end: usize, depth: usize) -> bool {
        let mut bytes = self.until_poll();
        let (mut plan, mut at, mut end, mut depth) = (plan, at, end, depth);
        // The parents that have fields left. A child that ends its parent needs no entry.
        let (mut parents, mut open) = ([(plan, 0u32, 0u32); STACK], 0);
        let mut deepest = depth;
        'fields: loop {
            while at >= end {
                if at > end || open == 0 {
                    self.deepest = self.deepest.max(deepest);
                    return at == end;
                }
                open -= 1;
                let parent = parents[open % STACK];
                (plan, end, depth) = (parent.0, parent.1 as usize, parent.2 as usize);
            }
            'usual: {
                // Positions fit in 32 bits. Knowing that spares the compiler its overflow checks.
                at = at as u32 as usize;
                let Some(&[key, byte]) = bytes.get(at..at + 2) else { break 'usual };
                let action = plan.action(key);
                let (mut start, mut len) = (at + 2, usize::from(byte));
                if action.is(Action::VARINT) {
                    if byte >= 0x80 {
                        let Some(more) = scan::varint_tail(bytes, start) else { break 'usual };
                        start += more;
                    }
                    if start > end {
                        break 'usual;
                    }
                    at = start;
                    continue 'fields;
                }
                if byte >= 0x80 {
                    let Some(&high @ ..0x80) = bytes.get(start) else { break 'usual };
                    (start, len) = (start + 1, len - 0x80 + (usize::from(high) << 7));
                }
                let next = start + len;
                if next > end {
                    break 'usual;
                }
                if action.is(Action::MESSAGE) {
                    if depth >= MAX_DEPTH {
                        break 'usual;
                    }
                    if next < end {
                        if open == STACK {
                            break 'usual;
                        }
                        parents[open % STACK] = (plan, end as u32, depth as u32);
                        open += 1;
                    }
                    (plan, at, end, depth) = (plan.child(key), start, next, depth + 1);
                    deepest = deepest.max(depth);
                    continue 'fields;
                }
                if action.is(Action::TEXT) {
                    if !scan::is_ascii(bytes, start, len) {
                        break 'usual;
                    }
                } else if !(action.is(Action::OPAQUE)
                    || action.is(Action::VARINTS)
                        && len < 10
                        && bytes.get(next - 1).is_some_and(|last| *last < 0x80))
                {
                    break 'usual;
                }
                at = next;
                continue 'fields;
            }
            let width = bytes.get(at).map_or(0, |key| plan.action(*key).width());
            if width != 0 && at + width < end {
                at += 1 + width;
                continue;
            }
            at = self.any_field(plan, at, end, depth);
            bytes = self.until_poll();
        }
    }

    /// The input that the loop may see. Running out of it leads to a poll, at no cost to the loop.
    #[inline(always)]
    fn until_poll(&self) -> &'a [u8] {
        self.bytes.get(..self.next_poll + LOOKAHEAD).unwrap_or(self.bytes)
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
        // Each of nested groups is scanned to its end, while the position hardly moves.
        if group.body.len() > interrupt::STRIDE {
            self.next_poll = 0;
        }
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
