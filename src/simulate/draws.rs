//! When each query is asked, and with what values. Every layout gets the same draws.

use crate::program::lanes::{BATCH, Evaluator, Input, Plan};
use crate::program::{Binary, Node, hash64, stream};
use crate::scenario::{Query, Scenario};
use crate::sql::{Blank, Datum};
use crate::table::inputs;
use crate::time::DAY;

/// Batches of rows to try for one with no NULL in the parameters' columns.
const MAX_BATCHES: i64 = 256;

pub struct Draw {
    pub query: usize,
    pub inputs: [i64; inputs::ROWS],
    /// The filter, with its values.
    pub sql: String,
}

impl Draw {
    pub fn time(&self) -> i64 {
        self.inputs[inputs::NOW]
    }
}

/// In time order.
pub fn draw_all(scenario: &Scenario, warnings: &mut Vec<String>) -> Vec<Draw> {
    let mut draws = Vec::new();
    for (index, query) in scenario.queries.iter().enumerate() {
        let nodes: Vec<Node> = query.params.iter().flat_map(|(_, value)| value.nodes()).collect();
        let (params, unusable) = (
            Plan::new(&scenario.program, &nodes),
            Plan::new(&scenario.program, &[query.row_is_unusable]),
        );
        let (mut params, mut unusable) = (params.evaluator(), unusable.evaluator());
        let (instants, rows) = (stream(query.stream, "instant"), stream(query.stream, "row"));
        let (span, mut misses) = (i128::from(query.window.end - query.window.start), 0);
        for draw in 0..query.draws as i64 {
            // One random instant in each equal stretch of the window.
            let within = Binary::MulHigh64.apply(hash64(instants, draw), span as i64);
            let time = query.window.start
                + ((span * i128::from(draw) + i128::from(within)) / i128::from(query.draws)) as i64;
            let loaded =
                &scenario.loads[..scenario.loads.partition_point(|load| load.commit <= time)];
            let live = loaded.last().map_or(0, |load| load.ids.end as i64);
            let row =
                (live > 0).then(|| usable_row(&mut unusable, hash64(rows, draw) as u64, live));
            misses += u64::from(row == Some(None));
            let inputs = [row.flatten().unwrap_or(0), time, draw];
            let sql = fill(query, &params.single(&inputs.map(Input::Uniform)), time);
            draws.push(Draw { query: index, inputs, sql });
        }
        if misses > 0 {
            warnings.push(format!(
                "query `{}`: {misses} draws found no row without a NULL in their parameters, and scan nothing. \
                 Give those parameters under `params`",
                query.name
            ));
        }
    }
    draws.sort_by_key(Draw::time);
    draws
}

fn usable_row(unusable: &mut Evaluator, stream: u64, live: i64) -> Option<i64> {
    // The first row nearly always serves.
    let batches =
        (0..MAX_BATCHES.min(live)).map(|batch| batch * BATCH as i64..(batch + 1) * BATCH as i64);
    std::iter::once(0..1).chain(batches).find_map(|attempts| {
        let ids: Vec<i64> = attempts
            .map(|attempt| Binary::MulHigh64.apply(hash64(stream, attempt), live))
            .collect();
        unusable.run(&[Input::Wide(&ids)], ids.len());
        (0..ids.len()).find(|&lane| unusable.output(0).get(lane) == 0).map(|lane| ids[lane])
    })
}

fn fill(query: &Query, mut words: &[i64], time: i64) -> String {
    let decode = |(name, value): &'_ (String, crate::sql::Value)| {
        let own = words.split_off(..=value.words.len()).unwrap_or_default();
        (name.clone(), value.ty.decode_nullable(own).to_sql())
    };
    let values: Vec<(String, String)> = query.params.iter().map(decode).collect();
    query.template.fill(|blank| match blank {
        Blank::Now => Datum::Timestamp(time).to_sql(),
        Blank::Today => Datum::Date(time.div_euclid(DAY)).to_sql(),
        Blank::Param(name) => values
            .iter()
            .find(|(own, _)| own == name)
            .map_or_else(|| format!(":{name}"), |(_, sql)| sql.clone()),
    })
}
