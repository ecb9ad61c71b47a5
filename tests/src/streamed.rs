//! Streams as an engine. The first vector comes in random batches, and so may those of its length.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weld::{Context, Error, Input, Module, Stream, Value};

use crate::compiled::{dice_for, options};
use crate::engine::Interpreter;
use crate::{Engine, Outcome, Run};

#[derive(Default)]
pub struct Streamed {
    /// The programs that could be cut. The others are interpreted.
    pub count: AtomicUsize,
}

impl Streamed {
    fn value(&self, text: &str, args: &[Value]) -> Result<Option<Value>, Error> {
        let (mut dice, checked) =
            (dice_for(text), Module::compile_with(text, &options().interpret(true))?);
        let len = |arg: &Value| if let Value::Vec(rows) = arg { Some(rows.len()) } else { None };
        let Some(first) = args.iter().position(|it| len(it).is_some()) else { return Ok(None) };
        let is_own = |(at, arg)| at == first || len(arg) == len(&args[first]) && dice.u8(..4) > 0;
        let is_streamed: Vec<_> = args.iter().enumerate().map(is_own).collect();
        let options = options().interpret(dice.u8(..4) > 0);
        let Some(stream) = Stream::compile(text, &options, &is_streamed)? else { return Ok(None) };
        self.count.fetch_add(1, Relaxed);

        let all = checked.params().iter().zip(args).zip(is_streamed);
        let (own, others): (Vec<_>, Vec<_>) = all.partition(|it| it.1);
        let others = others.iter().map(|((param, value), _)| Input::value(param, value));
        let (context, others) = (Context::new(), others.collect::<Result<Vec<_>, _>>()?);
        let (feed, mut totals) = stream.begin(&context, &others)?;
        let (rows, mut start) = (len(&args[first]).unwrap_or(0), 0);
        while start < rows {
            let end = dice.usize(start..=rows.min(start + rows / 3 + 1));
            let batch = own.iter().map(|((param, value), _)| match value {
                Value::Vec(all) => Input::value(param, &Value::Vec(all[start..end].to_vec())),
                _ => unreachable!("it has a length"),
            });
            totals.add(feed.run(
                &Context::new(),
                start,
                &batch.collect::<Result<Vec<_>, _>>()?,
            )?)?;
            start = end;
        }
        Ok(Some(feed.finish(&mut totals)?.to_value()))
    }
}

impl Engine for Streamed {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        let Some(outcome) = self.value(text, args).transpose() else {
            return Interpreter::PLAIN.run(text, args);
        };
        let outcome = outcome.map_or_else(Outcome::from, Outcome::Value);
        vec![Run { setting: "in batches".into(), outcome }]
    }
}
