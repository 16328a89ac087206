//! Random arguments for a property, as text that `run` reads.
//!
//! An entry point takes its parameter apart into *ports*, each a scalar or an array of them. The ports of a candidate
//! must agree on the lengths that they share, and the tag of a sum must be that of a constructor.

use fastrand::Rng;
use itertools::Itertools;
use lens_ir::{Scalar, Signature, Value};
use lens_runtime::data::{DataError, Text, generate_arguments, type_name};
use lens_semantics::{Size, Type, Var};

pub struct Candidates<'a> {
    signature: &'a Signature,
    /// One for each input of the signature.
    ports: Vec<PortRule>,
    /// The name of each length that is drawn, if it has one.
    free: Vec<Option<Var>>,
    rng: Rng,
}

struct PortRule {
    shape: Vec<Length>,
    /// For the tag of a sum.
    constructors: Option<usize>,
}

#[derive(Clone, Copy)]
enum Length {
    Fixed(u64),
    /// A position in [`Candidates::free`].
    Free(usize),
}

impl<'a> Candidates<'a> {
    /// Fails with the reason if values of the type cannot be made up.
    pub fn new(parameter: &Type, signature: &'a Signature, seed: u64) -> Result<Candidates<'a>, &'static str> {
        let mut candidates = Candidates { signature, ports: Vec::new(), free: Vec::new(), rng: Rng::with_seed(seed) };
        candidates.add_ports(parameter, &[])?;
        Ok(candidates)
    }

    fn add_ports(&mut self, ty: &Type, outer: &[Length]) -> Result<(), &'static str> {
        match ty {
            Type::Prim(_) => self.ports.push(PortRule { shape: outer.to_vec(), constructors: None }),
            Type::Array(size, element) => {
                let (shape, earlier) = ([outer, &[self.length(size)?]].concat(), self.ports.len());
                self.add_ports(element, &shape)?;
                // An array without scalars, such as `[n]()`, has a port for its length alone.
                if self.ports.len() == earlier {
                    self.ports.push(PortRule { shape, constructors: None });
                }
            }
            Type::Sum(variants) => {
                self.ports.push(PortRule { shape: outer.to_vec(), constructors: Some(variants.len()) })
            }
            Type::Record(_) => {}
            _ => return Err("only its own module can make a value of an abstract type"),
        }
        ty.parts().try_for_each(|part| self.add_ports(part, outer))
    }

    fn length(&mut self, size: &Size) -> Result<Length, &'static str> {
        let name = match *size {
            Size::Const(length) => return u64::try_from(length).map(Length::Fixed).or(Err("a size is negative")),
            Size::Expr(_) => return Err("an array whose size is computed cannot be generated"),
            Size::Var(name) => Some(name),
            Size::Any => None,
        };
        let known = self.free.iter().position(|&other| name.is_some() && other == name);
        Ok(Length::Free(known.unwrap_or_else(|| {
            self.free.push(name);
            self.free.len() - 1
        })))
    }

    /// No length that is drawn exceeds `size`. In about half of the candidates no integer does either.
    pub fn draw(&mut self, size: u64) -> Result<String, DataError> {
        // With more than two dimensions each is shorter, so that an array stays within `size²` elements.
        let rank = self.ports.iter().map(|port| port.shape.len()).fold(2, usize::max);
        let longest = (size as f64).powf(2.0 / rank as f64) as u64;
        // Properties that are written for the reference compiler take a first element for granted.
        let shortest = longest.min(1);
        let lengths = self.free.iter().map(|_| self.rng.u64(shortest..=longest)).collect_vec();
        let sized_type = |(rule, port): (&PortRule, &lens_ir::Port)| {
            let shape = rule.shape.iter().map(|length| match *length {
                Length::Fixed(length) => length,
                Length::Free(position) => lengths[position],
            });
            type_name(port.prim, &shape.collect_vec())
        };
        let types = self.ports.iter().zip_eq(&self.signature.inputs).map(sized_type).join(" ");
        let values = generate_arguments(&types, self.signature, self.rng.u64(..))?;

        // Integers from the whole range are hardly ever zero, equal to each other, or an index.
        let has_small_integers = self.rng.bool();
        let confine = |(value, rule): (Value, &PortRule)| match rule.constructors {
            Some(count) => map_integers(&value, |tag| tag.rem_euclid(count as i128)),
            None if has_small_integers && value.prim.is_integer() => {
                map_integers(&value, |number| number % (i128::from(size) + 1))
            }
            None => value,
        };
        Ok(values.into_iter().zip(&self.ports).map(confine).map(|value| Text(&value).to_string()).join(" "))
    }
}

fn map_integers(value: &Value, change: impl Fn(i128) -> i128) -> Value {
    let elements = value.elements().map(|element| Scalar::from_int(value.prim, change(element.int())));
    Value::from_scalars(value.prim, value.shape.clone(), elements)
}
