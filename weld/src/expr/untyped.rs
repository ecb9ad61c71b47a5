//! Between typed values and the untyped graph: objects and text fragments.

use std::panic::Location;

use weld_data::Type;

use super::Lazy;
use super::kinds::{Kind, Operands};
use super::tape::{self, Term};
use crate::{Error, ErrorKind, Fragment, Object};

/// Objects and text fragments.
impl<'a, T: Kind> Lazy<'a, T> {
    /// The value of a lambda in Weld's own language, for a tuple of arguments. A mistake in the
    /// text is reported now, and so is a result that is not a `T`.
    ///
    /// It works inside a closure too, where the text cannot define macros or types.
    ///
    /// ```
    /// use weld::Lazy;
    ///
    /// let xs = Lazy::new(&[1, 2, 3, 4, 5]);
    /// let every = "|v, step| map(iter(v, 0L, len(v), step), |x| x)";
    /// let odd = Lazy::<Vec<i32>>::fragment(every, (&xs, 2i64))?;
    /// assert_eq!(odd.sum().evaluate()?, 9);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn fragment<A>(code: &str, args: impl Operands<'a, A>) -> Result<Lazy<'a, T>, Error> {
        let (terms, types): (Vec<Term>, Vec<Type>) = args.into_terms().into_iter().unzip();
        let at = Location::caller();
        if !tape::is_recording() {
            let objects =
                terms.iter().map(|term| term.object(at)).collect::<Result<Vec<_>, _>>()?;
            return Lazy::from_object(tape::fragment_at(at, code).apply(objects)?);
        }
        // Checked alone, it is known to name nothing outside itself, and to be a whole expression.
        check_type::<T>(tape::fragment_at(at, code).result_type(&types)?)?;
        let applied = |args: &str| format!("({code}\n)({args})");
        let params: Vec<_> = (0..types.len()).map(|number| format!("v{number}")).collect();
        let params = params.join(", ");
        Fragment::new(&format!("|{params}| {}", applied(&params))).result_type(&types).map_err(
            |_| {
                let cause = "a fragment inside a closure must be a lambda with nothing before it";
                Error::new(ErrorKind::Compile, format_args!("{at}: {cause}"))
            },
        )?;
        Ok(Lazy::record(|s| applied(&s.read_all(terms))))
    }

    /// Gives a type to a node of the graph. Fails if it has another.
    ///
    /// ```
    /// use weld::{Lazy, Object};
    ///
    /// let halves = Object::fragment("|v| map(v, |e| e * 0.5)", [&Object::new(&[2.0, 4.0])])?;
    /// let total = Lazy::<Vec<f64>>::from_object(halves)?.sum();
    /// assert_eq!(total.as_object()?.ty().to_string(), "f64");
    /// # Ok::<(), weld::Error>(())
    /// ```
    pub fn from_object(object: Object<'a>) -> Result<Lazy<'a, T>, Error> {
        check_type::<T>(object.ty())?;
        Ok(Lazy::of(Term::of(object)))
    }

    /// Its node in the graph. A value that was computed inside a closure has none.
    #[track_caller]
    pub fn as_object(&self) -> Result<&Object<'a>, Error> {
        self.handle.0.object(Location::caller())
    }
}

fn check_type<T: Kind>(found: Type) -> Result<(), Error> {
    if found == T::ty() {
        return Ok(());
    }
    let message = format!("the value has type {found}, and cannot be a lazy {}", T::ty());
    Err(Error::new(ErrorKind::Signature, message))
}
