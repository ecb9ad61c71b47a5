//! Nodes, and the passes that compute them.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use weld_cluster::{Effect, Part, Pass, Preparation, Program, Usage};

use super::Placement;

type Host = Py<PyAny>;

#[pyclass(frozen, module = "weld._native")]
pub struct Node(pub(super) weld_cluster::Node<Host>);

fn natives(nodes: &[Bound<'_, Node>]) -> Vec<weld_cluster::Node<Host>> {
    nodes.iter().map(|node| node.get().0.clone()).collect()
}

#[pymethods]
impl Node {
    #[staticmethod]
    fn source(host: Host, key: &[u8], inputs: Vec<Bound<'_, Node>>) -> Node {
        Node(weld_cluster::Node::source(host, key, &natives(&inputs)))
    }

    #[staticmethod]
    fn constant(host: Host, bytes: &[u8], of_loop: u64) -> Node {
        Node(weld_cluster::Node::constant(host, bytes, of_loop))
    }

    /// Its parts are texts and nodes.
    #[staticmethod]
    fn step(parts: Vec<Bound<'_, PyAny>>, placement: &Placement, is_table: bool) -> PyResult<Node> {
        let part = |part: &Bound<'_, PyAny>| match part.cast::<Node>() {
            Ok(node) => Ok(Part::Node(node.get().0.clone())),
            Err(_) => part.extract().map(Part::Text),
        };
        let parts: Vec<_> = parts.iter().map(part).collect::<PyResult<_>>()?;
        let (effect, usage) = match placement.0.clone() {
            weld_cluster::Placement::Partition(effect, usage) => (effect, usage),
            weld_cluster::Placement::Combined(_) => (Effect::Reduces, Usage::All),
        };
        Ok(Node(match is_table {
            true => weld_cluster::Node::table(parts, effect, usage),
            false => weld_cluster::Node::step(parts, effect, usage),
        }))
    }

    #[getter]
    fn id(&self) -> u128 {
        self.0.id().0
    }

    #[getter]
    fn rows(&self) -> u128 {
        self.0.rows().0
    }

    #[getter]
    fn host(&self) -> Option<&Host> {
        self.0.host()
    }
}

#[pyclass(module = "weld._native")]
pub struct History(weld_cluster::History);

#[pymethods]
impl History {
    #[new]
    fn new() -> History {
        History(weld_cluster::History::default())
    }

    #[getter]
    fn number(&self) -> u64 {
        self.0.number()
    }

    fn advance(&mut self) -> Vec<u128> {
        self.0.advance().into_iter().map(|id| id.0).collect()
    }
}

fn plain(Program { text, constants }: Program<Host>) -> (String, Vec<Node>) {
    (text, constants.into_iter().map(Node).collect())
}

/// The fields of each pass, in tuples.
#[pyfunction]
pub fn passes<'py>(
    py: Python<'py>,
    outputs: Vec<Bound<'py, Node>>,
    mut history: Option<PyRefMut<'py, History>>,
) -> PyResult<Bound<'py, PyAny>> {
    let of_preparation = |Preparation { base, prepare, kept }: Preparation<Host>| {
        let kept = kept.into_iter().map(|(id, program)| (id.0, plain(program)));
        (base.id().0, plain(prepare), kept.collect::<Vec<_>>())
    };
    let of_pass = |Pass { outputs, source, columns, preparation, work }| {
        (outputs, Node(source), columns, preparation.map(of_preparation), plain(work))
    };
    let passes = Pass::all(&natives(&outputs), history.as_mut().map(|it| &mut it.0));
    Vec::from_iter(passes.into_iter().map(of_pass)).into_bound_py_any(py)
}
