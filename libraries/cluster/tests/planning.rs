//! Passes, what a loop keeps, and the choice of a layout.

use weld_cluster::{Costs, Effect, History, Layout, Node, Objective, Part, Pass, Usage};

type Named = Node<&'static str>;

fn parts(template: &str, operands: &[&Named]) -> Vec<Part<&'static str>> {
    let nodes = operands.iter().map(|&it| Some(Part::Node(it.clone()))).chain([None]);
    let texts = template.split("{}").map(|text| Some(Part::Text(text.into())));
    texts.zip(nodes).flat_map(<[_; 2]>::from).flatten().collect()
}

fn column(table: &Named, label: &str) -> Named {
    let own = parts(&format!("{{}}['{label}']"), &[table]);
    Node::table(own, Effect::View, Usage::Only(vec![label.into()]))
}

/// A filter, a logarithm, and two aggregates of that with the state.
fn iteration(state: u8, of_loop: u64) -> [Named; 2] {
    let table = Node::source("table", b"table", &[]);
    let mask = column(&table, "is_known");
    let selects = Effect::Selects(mask.id());
    let known = Node::table(parts("{}[{}]", &[&table, &mask]), selects, Usage::Also(vec![]));
    let logs = Node::step(parts("log({})", &[&column(&known, "x")]), Effect::Same, Usage::All);
    let state = Node::constant("state", &[state], of_loop);
    let errors = Node::step(parts("{} - {}", &[&logs, &state]), Effect::Same, Usage::All);
    ["{}.sum()", "{}.max()"]
        .map(|it| Node::step(parts(it, &[&errors]), Effect::Reduces, Usage::All))
}

#[test]
fn a_source_takes_one_pass_that_reads_only_its_columns() {
    let other = Node::source("other", b"other", &[]);
    let count = Node::step(parts("len({})", &[&other]), Effect::Reduces, Usage::All);
    let [sum, max] = iteration(0, 0);
    let [first, second] = &Pass::all(&[sum, count, max], None)[..] else { panic!() };
    assert_eq!((&first.outputs[..], &second.outputs[..]), (&[0, 2][..], &[1][..]));
    assert_eq!(first.columns, Some(vec!["is_known".into(), "x".into()]));
    assert!(first.preparation.is_none() && second.columns.is_none());
}

#[test]
fn a_loop_keeps_what_is_steady_and_repeats_one_program() {
    let mut history = History::default();
    let plans = [1, 2, 3].map(|state| {
        let pass = Pass::all(&iteration(state, history.number()), Some(&mut history)).remove(0);
        let preparation = pass.preparation.unwrap();
        let [(id, kept)] = &preparation.kept[..] else { panic!() };
        assert!(!history.advance().iter().any(|it| [*id, preparation.base.id()].contains(it)));
        assert!(kept.text.contains("log") && !pass.work.text.contains("log"));
        (preparation.base.id(), *id, pass.work.text)
    });
    assert!(plans[0] == plans[1] && plans[1] == plans[2]);
}

#[test]
fn a_constant_that_turns_out_to_change_is_kept_no_longer() {
    let mut history = History::default();
    Pass::all(&iteration(1, 0), Some(&mut history));
    history.advance();
    let pass = Pass::all(&iteration(2, 0), Some(&mut history)).remove(0);
    assert!(pass.work.text.contains(" - c[0]"));
    assert!(history.advance().contains(&iteration(1, 0)[0].id()));
}

const COSTS: Costs = Costs {
    rows: 1e9,
    capacity: 2e7,
    map: 3e-8,
    load: 5e-7,
    combine: 1e-4,
    job: 0.08,
    launch: 1e-3,
    level: 0.1,
};

#[test]
fn the_choice_is_near_the_best_of_all_layouts() {
    for costs in [COSTS, Costs { rows: 1e5, ..COSTS }, Costs { combine: 0.2, ..COSTS }] {
        for objective in [Objective::Time, Objective::Cost] {
            let layouts = (1..=256)
                .flat_map(|partitions| (2..=256).map(move |fan_in| Layout { partitions, fan_in }));
            let least = layouts.map(|it| costs.value(it, 128, objective)).fold(f64::MAX, f64::min);
            assert!(costs.value(costs.best(128, objective, None), 128, objective) < least * 1.1);
        }
    }
}

#[test]
fn least_cost_takes_the_cores_whose_memory_holds_the_rows() {
    assert_eq!(COSTS.best(256, Objective::Cost, None).partitions, 50);
    assert!(COSTS.best(256, Objective::Time, None).partitions > 100);
    let large_state = Costs { combine: 0.2, ..COSTS }.best(256, Objective::Time, Some(256));
    assert!(large_state.fan_in <= 4);
}
