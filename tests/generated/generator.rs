//! Random Futhark programs that are well typed, cannot fail, and nest every kind of parallelism inside every other.
//!
//! Every value is made of `i64`s. A *size* is a name or a constant that is small and never negative, so it can appear
//! in types; those that are computed inside a map are what makes a program irregular. Each method writes an expression
//! of one type from the names in scope, and `fuel` bounds how much further it nests.

use std::fmt::Write;

const LIBRARY: &str = include_str!("library.fut");

const ATTRIBUTES: [&str; 8] = [
    "flattening(only_inner)",
    "flattening(no_outer)",
    "flattening(no_intra)",
    "flattening(only_intra)",
    "flattening(sequentialise_nonuniform)",
    "sequential_inner",
    "sequential_outer",
    "sequential",
];

/// A program whose `main` takes `(k: i64) (xs: [w]i64) (xss: [w][h]i64)`.
pub fn program(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (fuel, is_regular) = (rng.u32(2..=5), rng.u32(..3) == 0);
    let mut generator = Generator { rng, names: 0, is_regular, scope: Vec::new() };
    generator.scope.extend([
        ("k".into(), Kind::Scalar),
        ("w".into(), Kind::Size),
        ("h".into(), Kind::Size),
        ("xs".into(), Kind::Vector("w".into())),
        ("xss".into(), Kind::Matrix("w".into(), "h".into())),
    ]);
    let (attribute, has_rows) = (generator.attribute(), generator.rng.bool());
    let body = generator.lambda([Kind::Scalar, Kind::Vector("h".into())], |it| match has_rows {
        true => it.block(&Kind::Vector("h".into()), fuel, |it| it.vector("h", fuel)),
        false => it.block(&Kind::Scalar, fuel, |it| it.scalar(fuel)),
    });
    format!("{LIBRARY}\nentry main [w] [h] (k: i64) (xs: [w]i64) (xss: [w][h]i64) =\n  {attribute}map2 {body} xs xss\n")
}

#[derive(Clone, PartialEq)]
enum Kind {
    Scalar,
    Size,
    Vector(String),
    Matrix(String, String),
}

impl Kind {
    /// A scalar that depends on all of the value.
    fn digest(&self, value: &str) -> String {
        match self {
            Kind::Scalar | Kind::Size => value.into(),
            Kind::Vector(_) => format!("checksum {value}"),
            Kind::Matrix(..) => format!("checksum (map checksum {value})"),
        }
    }

    fn add(&self, scalar: &str, value: &str) -> String {
        match self {
            Kind::Scalar | Kind::Size => format!("{scalar} + {value}"),
            Kind::Vector(_) => format!("map (+ ({scalar})) {value}"),
            Kind::Matrix(..) => format!("map (map (+ ({scalar}))) {value}"),
        }
    }
}

struct Generator {
    rng: fastrand::Rng,
    names: u32,
    /// Whether to compute no sizes, which is what the block version needs.
    is_regular: bool,
    scope: Vec<(String, Kind)>,
}

impl Generator {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// Puts new names in scope for `build`.
    fn with<const N: usize>(
        &mut self,
        kinds: [Kind; N],
        build: impl FnOnce(&mut Self, &[String; N]) -> String,
    ) -> String {
        let (outer, names) = (self.scope.len(), std::array::from_fn(|_| self.fresh()));
        self.scope.extend(names.iter().cloned().zip(kinds));
        let text = build(self, &names);
        self.scope.truncate(outer);
        text
    }

    fn lambda<const N: usize>(&mut self, kinds: [Kind; N], body: impl FnOnce(&mut Self) -> String) -> String {
        self.with(kinds, |it, names| format!("(\\{} -> {})", names.join(" "), body(it)))
    }

    /// The later of two random names that fit, which favours those that vary.
    fn name(&mut self, fits: impl Fn(&Kind) -> bool) -> Option<(String, Kind)> {
        let names: Vec<_> = self.scope.iter().filter(|(_, kind)| fits(kind)).collect();
        let last = names.len().checked_sub(1)?;
        Some(names[self.rng.usize(..=last).max(self.rng.usize(..=last))].clone())
    }

    fn attribute(&mut self) -> String {
        ATTRIBUTES.get(self.rng.usize(..48)).map_or_else(String::new, |attribute| format!("#[{attribute}] "))
    }

    fn size(&mut self) -> String {
        match self.name(|kind| *kind == Kind::Size) {
            Some((name, _)) if self.rng.u32(..8) > 0 => name,
            _ => self.rng.i64(0..4).to_string(),
        }
    }

    fn condition(&mut self, fuel: u32) -> String {
        format!("{} % {} == 0", self.scalar(fuel / 2), self.rng.i64(2..4))
    }

    /// Some `let`s, and then an expression of this kind that can use them. Most are added to it, to keep them alive.
    fn block(&mut self, kind: &Kind, fuel: u32, result: impl FnOnce(&mut Self) -> String) -> String {
        let (outer, mut text, mut digests) = (self.scope.len(), String::from("("), Vec::new());
        for _ in 0..self.rng.u32(1..=3) {
            let (name, n, m, fuel) = (self.fresh(), self.size(), self.size(), fuel.saturating_sub(1));
            let (pattern, value, kind) = match self.rng.u32(..if self.is_regular { 4 } else { 8 }) {
                0 => (name.clone(), self.scalar(fuel), Kind::Scalar),
                1 | 2 => (name.clone(), self.vector(&n, fuel), Kind::Vector(n)),
                3 => (name.clone(), self.matrix(&n, &m, fuel), Kind::Matrix(n, m)),
                4 => {
                    let (size, value) = (self.fresh(), format!("prefix {}", self.any_vector(fuel)));
                    self.scope.push((size.clone(), Kind::Size));
                    (format!("[{size}] ({name}: [{size}]i64)"), value, Kind::Vector(size))
                }
                _ => (name.clone(), format!("{} % 4", self.scalar(fuel / 2)), Kind::Size),
            };
            digests.extend((self.rng.u32(..3) > 0).then(|| kind.digest(&name)));
            self.scope.push((name, kind));
            _ = writeln!(text, "let {pattern} = {value}");
        }
        let result = result(self);
        _ = write!(text, "in {})", if digests.is_empty() { result } else { kind.add(&digests.join(" + "), &result) });
        self.scope.truncate(outer);
        text
    }

    /// The forms that suit a value of any type. `value` writes one of the type, which is `ty` in the source.
    fn control(&mut self, kind: Kind, ty: &str, fuel: u32, value: &dyn Fn(&mut Self, u32) -> String) -> String {
        match self.rng.u32(..8) {
            0 | 1 => format!("(if {} then {} else {})", self.condition(fuel), value(self, fuel), value(self, fuel / 2)),
            2 | 3 => {
                let (init, count) = (value(self, fuel / 2), self.size());
                self.with([kind, Kind::Size], |it, [state, i]| {
                    format!("(loop ({state}: {ty}) = {init} for {i} < {count} do {})", value(it, fuel))
                })
            }
            4 => {
                let (init, limit) = (value(self, fuel / 2), self.scalar(0));
                self.with([Kind::Scalar, kind], |it, [i, state]| {
                    let body = value(it, fuel);
                    format!(
                        "(loop ({i}, {state}: {ty}) = (0i64, {init}) while {i} < {limit} % 3 do ({i} + 1, {body})).1"
                    )
                })
            }
            5 => {
                let (first, second, count) = (value(self, fuel / 2), value(self, 0), self.size());
                self.with([kind.clone(), kind, Kind::Size], |it, [a, b, i]| {
                    format!(
                        "(loop ({a}: {ty}, {b}: {ty}) = ({first}, {second}) for {i} < {count} do ({b}, {})).0",
                        value(it, fuel)
                    )
                })
            }
            _ => self.block(&kind, fuel, |it| value(it, fuel)),
        }
    }

    fn scalar(&mut self, fuel: u32) -> String {
        let Some(fuel) = fuel.checked_sub(1) else {
            return match (self.rng.u32(..8), self.name(|kind| matches!(kind, Kind::Vector(_)))) {
                (0, _) => format!("{}i64", self.rng.i64(0..9)),
                (1 | 2, Some((vector, _))) => format!("(at {vector} {})", self.scalar(0)),
                _ => self.name(|kind| matches!(kind, Kind::Scalar | Kind::Size)).expect("a parameter").0,
            };
        };
        match self.rng.u32(..if self.is_regular { 16 } else { 17 }) {
            0..=2 => format!(
                "({} {} {})",
                self.scalar(fuel),
                ["+", "-", "*", "^"][self.rng.usize(..4)],
                self.scalar(fuel / 2)
            ),
            3 => format!("(at {} {})", self.any_vector(fuel), self.scalar(0)),
            4..=7 => format!("(checksum {})", self.any_vector(fuel + self.names % 2)),
            8 => format!("({}reduce latest 0 {})", self.attribute(), self.any_vector(fuel)),
            9 => format!("(reduce (ordered {}) i64.lowest {})", self.scalar(0), self.any_vector(fuel)),
            10 => {
                let least = self.scalar(0);
                format!("(reduce i64.max {least} (map (i64.max {least}) {}))", self.any_vector(fuel))
            }
            11 if self.rng.bool() => match self.rng.bool() {
                true => format!("(stir [{}, 5, {}])[1]", self.scalar(fuel), self.scalar(0)),
                false => format!("(digest {} {})", self.scalar(0), self.any_vector(fuel)),
            },
            11 if self.is_regular || self.rng.bool() => format!("(mix {} {})", self.scalar(fuel), self.scalar(0)),
            11 => format!("(total {})", self.any_vector(fuel)),
            16 => format!("(tree ({} % 3) {})", self.scalar(0), self.any_vector(fuel / 2)),
            _ => self.control(Kind::Scalar, "i64", fuel, &Self::scalar),
        }
    }

    /// Of a length that no name in scope need have.
    fn any_vector(&mut self, fuel: u32) -> String {
        let (n, m, less) = (self.size(), self.size(), fuel.saturating_sub(1));
        match self.rng.u32(..if self.is_regular { 10 } else { 19 }) {
            0 | 1 if let Some((name, _)) = self.name(|kind| matches!(kind, Kind::Vector(_))) => name,
            _ if fuel == 0 => self.vector(&n, 0),
            2 => format!("({} ++ {})", self.any_vector(less), self.any_vector(less / 2)),
            3 => format!("(flatten {})", self.matrix(&n, &m, less)),
            4 => format!("[{}, {}]", self.scalar(less), self.scalar(0)),
            5 => format!("(flatten [{}, {}])", self.vector(&n, less), self.vector(&n, less / 2)),
            10 | 11 => {
                let keep = self.lambda([Kind::Scalar], |it| it.condition(less));
                format!("(filter {keep} {})", self.any_vector(less))
            }
            12 => format!("(slice {} {})", self.any_vector(less), self.scalar(0)),
            13 => {
                format!("(if {} then {} else {})", self.condition(less), self.any_vector(less), self.any_vector(less))
            }
            14 => {
                let (init, state) = (self.any_vector(less / 2), self.fresh());
                self.with([Kind::Size], |it, [i]| {
                    let more = it.any_vector(less);
                    format!("(loop {state} = unsized {init} for {i} < {n} do prefix (map (+ 1) {state} ++ {more}))")
                })
            }
            15 => {
                let piece = self.lambda([Kind::Scalar], |it| it.any_vector(less));
                format!("(describe (flatmap' {piece} {}))", self.vector(&n, less / 2))
            }
            16 => format!("({} {})", ["positives", "halves"][self.rng.usize(..2)], self.any_vector(less)),
            _ => self.vector(&n, fuel),
        }
    }

    fn vector(&mut self, n: &str, fuel: u32) -> String {
        let kind = Kind::Vector(n.into());
        let Some(fuel) = fuel.checked_sub(1) else {
            return match (self.rng.u32(..4), self.name(|it| *it == kind)) {
                (1.., Some((name, _))) => name,
                (0 | 1, _) => format!("(replicate {n} {})", self.scalar(0)),
                _ => format!("(iota {n})"),
            };
        };
        let (m, attribute) = (self.size(), self.attribute());
        match self.rng.u32(..29) {
            0..=2 => format!("({attribute}tabulate {n} {})", self.lambda([Kind::Size], |it| it.scalar(fuel))),
            3 | 4 => {
                let function = self.lambda([Kind::Scalar, Kind::Scalar], |it| it.scalar(fuel));
                format!("({attribute}map2 {function} {} {})", self.vector(n, fuel / 2), self.vector(n, 0))
            }
            5 => {
                let function = self.lambda([Kind::Vector(m.clone())], |it| it.scalar(fuel));
                format!("({attribute}map {function} {})", self.matrix(n, &m, fuel / 2))
            }
            6 | 7 => format!("({attribute}scan (+) 0 {})", self.vector(n, fuel)),
            8 => format!("(scan (ordered {}) i64.lowest {})", self.scalar(0), self.vector(n, fuel)),
            9 => format!(
                "({} {})",
                ["reverse", "opaque", "manifest", "rotate 1"][self.rng.usize(..4)],
                self.vector(n, fuel)
            ),
            10 => format!(
                "(scatter (copy {}) (spread {m} {}) {})",
                self.vector(n, fuel),
                self.scalar(0),
                self.vector(&m, fuel)
            ),
            11 => {
                let (dest, keys, values) = (self.vector(n, fuel / 2), self.vector(&m, fuel / 2), self.vector(&m, fuel));
                format!("(reduce_by_index (copy {dest}) (+) 0 (map (\\i -> i % 5 - 1) {keys}) {values})")
            }
            12 => format!("(reduce (map2 (+)) (replicate {n} 0) {})", self.matrix(&m, n, fuel)),
            13 => format!(
                "(reduce (\\a b -> if checksum b == 0 then a else b) (replicate {n} 0) (map blanked {}))",
                self.matrix(&m, n, fuel)
            ),
            14 => {
                format!("(overwrite (copy {}) {} {})", self.vector(n, fuel), self.scalar(0), self.any_vector(fuel / 2))
            }
            15 | 16 => {
                let init = self.vector(n, fuel / 2);
                self.with([kind, Kind::Size], |it, [state, i]| {
                    let (value, x) = (it.scalar(fuel), it.fresh());
                    let step = format!("let {x} = {value} in ({state} with [{i}] = {x}, sum + {x})");
                    format!("(add_twice (loop ({state}, sum) = (copy {init}, 0i64) for {i} < {n} do {step}))")
                })
            }
            17 => format!("(if {m} == 0 then iota {n} else {}[{} % {m}])", self.matrix(&m, n, fuel), self.scalar(0)),
            18 if self.rng.bool() => format!("(roll {} {})", self.scalar(0), self.vector(n, fuel)),
            19 if self.rng.bool() => format!("(smudge (copy {}) {})", self.vector(n, fuel), self.scalar(0)),
            18 if !self.is_regular => format!("(shift {} {})", self.scalar(0), self.vector(n, fuel)),
            19 if !self.is_regular => format!("(stamp (copy {}) {})", self.vector(n, fuel), self.scalar(0)),
            20 => {
                let (array, read, old) = (self.fresh(), self.fresh(), self.vector(n, fuel));
                let (index, new) = (self.scalar(0), self.any_vector(fuel / 2));
                let later = format!("map (+ {read}) (overwrite {array} 0 {new})");
                format!("(let {array} = copy {old} let {read} = at {array} {index} in {later})")
            }
            21 => {
                let pair =
                    self.lambda([Kind::Size], |it| format!("({}, {})", it.scalar(fuel), it.vector(&m, fuel / 2)));
                format!("(mix_pairs (scatter ({attribute}tabulate {n} {pair}) [1] [(5, {})]))", self.vector(&m, 0))
            }
            22 => {
                let value = self.lambda([Kind::Size], |it| format!("twice {}", it.scalar(fuel)));
                format!("(stamp_first (unzip (tabulate {n} {value})))")
            }
            23 => {
                let (dest, items) = (self.vector(n, fuel / 2), self.vector(&m, 0));
                let writes = self
                    .with([Kind::Scalar], |it, [x]| format!("(\\(acc: *acc ([{n}]i64)) {x} -> {})", it.writes(fuel)));
                format!("(hist_stream (copy {dest}) {writes} {items})")
            }
            _ => self.control(kind, &format!("[{n}]i64"), fuel, &|it, fuel| it.vector(n, fuel)),
        }
    }

    /// What adds to the accumulator `acc`.
    fn writes(&mut self, fuel: u32) -> String {
        let less = fuel.saturating_sub(1);
        match self.rng.u32(..if fuel == 0 { 1 } else { 4 }) {
            0 => format!("(write acc ({} % 4) {})", self.scalar(0), self.scalar(fuel)),
            1 => format!("(if {} then {} else {})", self.condition(less), self.writes(less), self.writes(0)),
            2 => format!("(let acc = {} in {})", self.writes(less), self.writes(less)),
            _ => {
                let count = self.size();
                self.with([Kind::Size], |it, [i]| format!("(loop acc for {i} < {count} do {})", it.writes(less)))
            }
        }
    }

    fn matrix(&mut self, n: &str, m: &str, fuel: u32) -> String {
        let kind = Kind::Matrix(n.into(), m.into());
        let Some(fuel) = fuel.checked_sub(1) else {
            return match self.name(|it| *it == kind) {
                Some((name, _)) => name,
                None if self.rng.bool() => format!("(replicate {n} {})", self.vector(m, 0)),
                None => format!("(tabulate_2d {n} {m} (\\i j -> i * 5 + j + {}))", self.scalar(0)),
            };
        };
        let (k, attribute) = (self.size(), self.attribute());
        match self.rng.u32(..15) {
            0..=2 => format!("({attribute}tabulate {n} {})", self.lambda([Kind::Size], |it| it.vector(m, fuel))),
            3 | 4 => {
                let function = self.lambda([Kind::Vector(k.clone())], |it| it.vector(m, fuel));
                format!("({attribute}map {function} {})", self.matrix(n, &k, fuel / 2))
            }
            5 | 6 => format!("(transpose {})", self.matrix(m, n, fuel)),
            7 => format!("(replicate {n} {})", self.vector(m, fuel)),
            8 => format!("(scan (map2 (+)) (replicate {m} 0) {})", self.matrix(n, m, fuel)),
            9 => format!(
                "(scatter (copy {}) (spread {k} {}) {})",
                self.matrix(n, m, fuel / 2),
                self.scalar(0),
                self.matrix(&k, m, fuel)
            ),
            10 => {
                let (keys, rows) = (self.vector(&k, fuel / 2), self.matrix(&k, m, fuel));
                format!("(hist (map2 (+)) (replicate {m} 0) {n} (map (% 4) {keys}) {rows})")
            }
            11 => format!(
                "(set_column (copy {}) {} {})",
                self.matrix(n, m, fuel),
                self.scalar(0),
                self.vector(n, fuel / 2)
            ),
            _ => self.control(kind, &format!("[{n}][{m}]i64"), fuel, &|it, fuel| it.matrix(n, m, fuel)),
        }
    }
}
