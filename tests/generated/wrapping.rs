//! Random guarded accesses whose index arithmetic wraps. A bounds check may only be dropped if it cannot fail.
//!
//! Each program is compared with a model of it that is evaluated here, and so has been through no proof.

use fastrand::Rng;
use lens_ir::{Prim, Scalar, Settings, Value};
use lens_multicore::Cpu;
use lens_passes::{Stage, Target};
use lens_runtime::Device;
use lens_semantics::Fixture;
use lens_vulkan::{Vulkan, Wanted};

const LENGTH: i64 = 7;
const CONSTANTS: [i64; 10] = [1, 1, 2, 3, -1, -2, 1000, 1 << 31, i64::MAX, -i64::MAX];
/// The large ones wrap to small ones once they are added to, or multiplied by, one of the constants.
const EXTREMES: [i64; 12] = [
    i64::MIN,
    i64::MIN + 1,
    i64::MAX,
    i64::MAX - 1,
    1 << 62,
    -(1 << 62) - 1,
    i64::MAX / 1000 + 1,
    0x5555_5555_5555_5555,
    1 << 32,
    (1 << 32) + 1,
    (1 << 31) - 1,
    -(1 << 31),
];

#[derive(Clone)]
enum Term {
    /// 0 is `i`, 1 is `j`, and 2 is the length.
    Input(usize),
    Constant(i64),
    Binary(&'static str, Box<[Term; 2]>),
    /// Through `i32` and back, with this added on the way.
    Narrow(Box<Term>, i32),
}

impl Term {
    fn random(rng: &mut Rng, depth: u32) -> Term {
        let Some(less) = depth.checked_sub(1) else { return Term::Input(rng.usize(..5) / 2) };
        let (left, constant) = (Term::random(rng, less), Term::Constant(CONSTANTS[rng.usize(..CONSTANTS.len())]));
        let binary = |op, right| Term::Binary(op, Box::new([left.clone(), right]));
        match rng.u32(..10) {
            0..=2 => binary("+", constant),
            3 | 4 => binary("*", constant),
            5 => binary("&", constant),
            6 => Term::Narrow(Box::new(left), rng.i32(-1..3)),
            _ => binary(["+", "-", "`i64.min`", "`i64.max`"][rng.usize(..4)], Term::random(rng, 0)),
        }
    }

    /// A term that an index is computed from.
    fn part(&self, rng: &mut Rng) -> &Term {
        match self {
            Term::Binary(_, operands) if rng.bool() => operands[usize::from(rng.u32(..4) == 0)].part(rng),
            Term::Narrow(inner, _) if rng.bool() => inner.part(rng),
            _ => self,
        }
    }

    fn text(&self) -> String {
        match self {
            Term::Input(input) => ["i", "j", "n"][*input].into(),
            Term::Constant(value) => format!("({value}i64)"),
            Term::Binary(op, operands) => format!("({} {op} {})", operands[0].text(), operands[1].text()),
            Term::Narrow(inner, more) => format!("(i64.i32 (i32.i64 {} + ({more})))", inner.text()),
        }
    }

    fn value(&self, inputs: [i64; 3]) -> i64 {
        match self {
            Term::Input(input) => inputs[*input],
            Term::Constant(value) => *value,
            Term::Narrow(inner, more) => (inner.value(inputs) as i32).wrapping_add(*more).into(),
            Term::Binary(op, operands) => {
                let [x, y] = operands.each_ref().map(|operand| operand.value(inputs));
                match *op {
                    "+" => x.wrapping_add(y),
                    "-" => x.wrapping_sub(y),
                    "*" => x.wrapping_mul(y),
                    "&" => x & y,
                    "`i64.min`" => x.min(y),
                    _ => x.max(y),
                }
            }
        }
    }
}

/// `if low < high && .. then xs[index] else -1`, where `xs[k]` is `k`.
struct Access {
    guards: Vec<[Term; 2]>,
    index: Term,
}

impl Access {
    fn random(seed: u64) -> Access {
        let mut rng = Rng::with_seed(seed);
        let depth = rng.u32(1..=2);
        let index = Term::random(&mut rng, depth);
        let mut guard = |_| {
            let part = index.part(&mut rng).clone();
            match rng.u32(..5) {
                0 | 1 => [Term::Constant(rng.i64(-1..2)), part],
                2 | 3 => [part, Term::Input(2)],
                _ => [part, Term::random(&mut rng, 1)],
            }
        };
        Access { guards: (0..2 + seed % 3).map(&mut guard).collect(), index }
    }

    fn source(&self) -> String {
        let guard = |[low, high]: &[Term; 2]| format!("{} < {}", low.text(), high.text());
        let (guards, index) = (self.guards.iter().map(guard).collect::<Vec<_>>().join(" && "), self.index.text());
        format!(
            "entry main [n] (xs: [n]i64) (is: []i64) (js: []i64) =
               map2 (\\i j -> if {guards} then xs[{index}] else -1) is js"
        )
    }

    /// Nothing, if it is out of bounds.
    fn value(&self, [i, j]: [i64; 2]) -> Option<i64> {
        let value = |term: &Term| term.value([i, j, LENGTH]);
        match self.guards.iter().all(|[low, high]| value(low) < value(high)) {
            true => Some(value(&self.index)).filter(|index| (0..LENGTH).contains(index)),
            false => Some(-1),
        }
    }
}

fn vector(elements: impl IntoIterator<Item = i64>) -> Value {
    let elements: Vec<Scalar> = elements.into_iter().map(Scalar::from).collect();
    Value::from_scalars(Prim::I64, vec![elements.len() as u64], elements)
}

/// `run` gives the results, or the message of the error.
fn check(programs: u64, mut run: impl FnMut(&Fixture, &[Value]) -> Result<Vec<Value>, String>) {
    let inputs = || (-1..=LENGTH).chain(EXTREMES);
    let (mut db, mut errors) = (Fixture::new(""), 0);
    for seed in crate::seeds(programs) {
        let access = Access::random(seed);
        db.write("main.fut", Some(&access.source()));
        let pairs = inputs().flat_map(|i| inputs().map(move |j| [i, j]));
        let (fine, mut failing): (Vec<_>, Vec<_>) = pairs.partition(|&pair| access.value(pair).is_some());
        let mut on = |pairs: &[[i64; 2]]| {
            let column = |side: usize| vector(pairs.iter().map(|pair| pair[side]));
            run(&db, &[vector(0..LENGTH), column(0), column(1)])
        };
        let expected = vector(fine.iter().filter_map(|&pair| access.value(pair)));
        assert!(on(&fine) == Ok(vec![expected]), "seed {seed}: {}", access.source());
        // Half of a check may be lost, so each side gets its turn.
        failing.sort_by_key(|&[i, j]| access.index.value([i, j, LENGTH]));
        for &pair in failing.first().into_iter().chain(failing.last()) {
            let is_caught = on(&[pair]).is_err_and(|message| message.starts_with("Index ["));
            assert!(is_caught, "seed {seed}: no bounds check fails on {pair:?} in {}", access.source());
            errors += 1;
        }
    }
    assert!(errors > 0, "no access was out of bounds");
}

fn compile(db: &Fixture, target: Target, stage: Stage) -> &lens_ir::Program {
    &lens_passes::compile(db, db.entry("main"), target, stage).expect("a valid program").program
}

fn check_device(device: &mut dyn Device, target: Target, programs: u64) {
    check(programs, |db, arguments| {
        let program = crate::kernels(compile(db, target, Stage::Expand), target);
        crate::execute(device, &program, arguments, &lens_runtime::Options::default())
    });
}

#[test]
fn no_check_is_lost_on_the_interpreter() {
    check(800, |db, arguments| {
        let program = compile(db, Target::Gpu, Stage::Soacs);
        lens_ir::interpret(program, arguments, &Settings::default()).map_err(|failure| failure.message)
    });
}

#[test]
fn no_check_is_lost_on_the_cpu() {
    check_device(&mut Cpu::open().expect("the CPU device"), Target::Multicore, 100);
}

/// Vulkan computes the addresses in 32 bits.
#[test]
fn no_check_is_lost_on_vulkan() {
    check_device(&mut Vulkan::open(Wanted::Any).expect("a Vulkan device"), Target::Gpu, 30);
}
