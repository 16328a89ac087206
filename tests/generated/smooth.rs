//! Random functions of `f64`s that cannot fail, stay small, and are smooth almost everywhere.
//!
//! An expression comes from a *template*, in which `$s` stands for a random scalar, `$i` for an integer, `$n` for a size,
//! `$v` for a vector of the wanted size, `$u` for one of any size, and `$m` for a matrix whose rows have the wanted size.
//! A name such as `x:s` or `r:v` binds a new scalar, integer or vector for the rest of the template, where it is `@x`.

const LIBRARY: &str = include_str!("smooth.fut");

const SCALARS: &[&str] = &[
    "$s + $s",
    "f64.sin ($s * $s)",
    "$s / (2 + f64.cos $s) - $s",
    "f64.tanh $s * f64.log (1 + $s ** 2)",
    "f64.sqrt (1 + f64.exp (f64.sin $s)) ** f64.cos $s",
    "f64.atan2 $s (2 + f64.erf $s) + f64.lgamma (1.25 + f64.sin $s)",
    "f64.max $s $s",
    "if $i % 2 == 0 then $s else $s",
    "if $s < 0.1234 then $s else $s",
    "pick $u $i",
    "weighted $u",
    "dot $v $v",
    "f64.sum (tabulate $n (\\j:i -> $s))",
    "f64.max (-9) (f64.maximum $u)",
    "reduce f64.min 9 (map (\\x:s -> f64.sin $s) $u)",
    "f64.product (map f64.cos $u)",
    "(reduce affine (1, 0) (zip (map f64.sin $v) $v)).1",
    "(reduce matrices unit (map turn $u))[0, 1]",
    "let c = f64.sin $s in reduce (\\p q -> p + q - c) c $u",
    "let (p, q) = reduce (\\(a, b) (c, d) -> (a + c, f64.max b d)) (0, -9) (zip $v (map f64.sin $v)) in p * q",
    "let start = $s in loop x:s = start for j:i < 3 do f64.sin $s + @x / 2",
    "let start = $s in #[stripmine(2)] loop x:s = start for j:i < 7 do f64.sin (@x + $s)",
    "let (start, most) = ($s, $i % 4) in (loop (j:i, x:s) = (0, start) while @j < most do (@j + 1, f64.cos $s * @x)).1",
    "let start = $u in weighted (loop ys = start for j:i < 2 do [f64.sin $s * weighted ys] ++ ys)",
    "power ($i % 3) $s",
    "halves $u",
    "cube (2 + f64.sin $s)",
    "weighted (filter (> 0.1234) $u)",
    "weighted (flatmap' (\\x -> map (\\j -> f64.sin (x + f64.i64 j)) (iota (if x > 0.1234 then 2 else 1))) $u).3",
    "weighted (flatten $m)",
    "let at = $s in jvp (\\x:s -> @x * $s) at 1",
    "let at = $v in weighted (vjp (\\r:v -> pick @r 1 * $s) at 1)",
    "let first = $v in let r:v = first in $s * pick @r $i",
];

const VECTORS: &[&str] = &[
    "map (\\x:s -> $s) $v",
    "map2 (\\x:s y:s -> $s) $v $v",
    "tabulate $N (\\j:i -> $s)",
    "let ys = $v in tabulate $N (\\j:i -> (if @j > 0 then ys[@j - 1] else 0) * $s + (if @j + 1 < $N then ys[@j + 1] else 1))",
    "let ys = $v ++ $u let k = length ys - $N in tabulate $N (\\j -> f64.sin ys[j + k] * ys[j])",
    "replicate $N $s",
    "fit $N ($u ++ [$s, $s])",
    "fit $N (let ys = $u in ys[length ys / 2:])",
    "reverse $v",
    "rotate $i $v",
    "if $i % 2 == 0 then $v else $v",
    "row $m $i",
    "put (copy $v) $i $s",
    "scan (+) 0 $v",
    "scan f64.max (-9) (map f64.sin $v)",
    "map (.1) (scan affine (1, 0) (zip (map f64.sin $v) $v))",
    "map (\\a -> a[1, 0]) (scan matrices unit (map turn $v))",
    "row (scan (map2 either) (replicate $N 0) (map (map f64.sin) $m)) $i",
    "let k = $i in scatter (copy $v) (tabulate $N (\\j -> if j % 2 == 0 then j + k % 2 else -1)) $v",
    "reduce_by_index (copy $v) (+) 0 (tabulate $N (\\j:i -> $i - 1)) $v",
    "reduce_by_index (copy $v) f64.max f64.lowest (tabulate $N (\\j:i -> $i - 1)) $v",
    "hist either 0 $N (tabulate $N (\\j:i -> $i - 1)) (map f64.sin $v)",
    "let rows = $m in row (hist (map2 (*)) (replicate $N 1) 2 (map (% 3) (indices rows)) (map (map f64.cos) rows)) $i",
    "reduce (map2 (+)) (replicate $N 0) $m",
    "map f64.sum (transpose $m)",
    "let ys = $v in map (dot ys) (transpose (square $N $m))",
    "let start = $v in loop r:v = start for j:i < 2 do map2 (\\a b -> f64.sin (a + b)) @r $v",
    "let (start, c) = ($v, $s) in loop r = copy start for j < $N do r with [j] = f64.sin (c * r[$N - 1 - j]) + r[j]",
    "let start = $v in loop r:v = copy start for j:i < 3 do let x = f64.sin $s let k = $i in put @r k x",
    "apart $s $v",
];

const MATRICES: &[&str] = &[
    "tabulate $n (\\j:i -> $v)",
    "replicate $n $v",
    "[$v, $v]",
    "let (a, b) = ($m, square $N $m) in map (\\r -> map (dot r) (transpose b)) a",
    "let a = $m in map (\\r:v -> $v) a",
    "let a = [$v, $v, $v] in loop a for j < 2 do a with [j + 1] = map2 (*) (map f64.sin a[j]) a[2]",
];

const ATTRIBUTES: [&str; 4] = ["flattening(only_inner)", "sequential_inner", "sequential_outer", "sequential"];

/// Its entry points take a point `(s: f64) (xs: [w]f64) (xss: [w][h]f64)`. `main` gives one directional derivative by
/// forward and by reverse mode, and `difference`, which takes a step first, by a central difference.
pub fn program(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let fuel = rng.u32(2..=3);
    let scope = [("s", 's', ""), ("w", 'n', ""), ("h", 'n', ""), ("xs", 'v', "w"), ("xss", 'm', "h")];
    let scope = scope.map(|(name, kind, size)| Named { name: name.into(), kind, size: size.into() }).into();
    let mut generator = Generator { rng, names: 0, scope };
    let body = generator.fill("$s + weighted $v", "w", fuel);
    let (forward, reverse) = match generator.rng.u32(..4) {
        0 => ("(jmp f p [direction w h 0.3, d])[1]", "inner (mjp f p [2, 1])[1] d"),
        _ => ("jvp f p d", "inner (vjp f p 1) d"),
    };
    let params = "(s: f64) (xs: [w]f64) (xss: [w][h]f64)";
    let start = "let (p, d) = ((s, xs, xss), direction w h 0.7)";
    format!(
        "{LIBRARY}def square (n: i64) (xss: [][n]f64) = tabulate n (row xss)\n\n\
         def f [w] [h] ((s, xs, xss): point [w] [h]) : f64 =\n  {body}\n\n\
         entry main [w] [h] {params} =\n  {start}\n  in ({forward}, {reverse})\n\n\
         entry difference [w] [h] (t: f64) {params} =\n  {start}\n  in (f (moved t p d) - f (moved (-t) p d)) / (2 * t)\n"
    )
}

#[derive(Clone)]
struct Named {
    name: String,
    /// The letter that templates use for its type.
    kind: char,
    /// Of a vector, or of a matrix's rows.
    size: String,
}

struct Generator {
    rng: fastrand::Rng,
    names: u32,
    scope: Vec<Named>,
}

impl Generator {
    /// `size` is what `$N` and `$v` stand for, and `fuel` bounds how much further templates nest.
    fn fill(&mut self, template: &str, size: &str, fuel: u32) -> String {
        let (outer, mut text, mut bound) = (self.scope.len(), String::new(), Vec::new());
        let mut rest: &[char] = &template.chars().collect::<Vec<_>>();
        loop {
            rest = match rest {
                ['$', kind, rest @ ..] => {
                    text += &self.expression(*kind, size, fuel);
                    rest
                }
                ['@', letter, rest @ ..] => {
                    text += bound
                        .iter()
                        .find_map(|(own, name): &(char, String)| (own == letter).then_some(name))
                        .expect("a binder");
                    rest
                }
                [letter, ':', kind @ ('s' | 'i' | 'v'), rest @ ..] => {
                    self.names += 1;
                    let name = format!("{letter}{}", self.names);
                    text += &name;
                    bound.push((*letter, name.clone()));
                    self.scope.push(Named { name, kind: *kind, size: size.into() });
                    rest
                }
                // The array that a lambda is mapped over cannot see its parameter.
                [')', rest @ ..] if self.closes_lambda(&text) => {
                    self.scope.truncate(outer);
                    text.push(')');
                    rest
                }
                [other, rest @ ..] => {
                    text.push(*other);
                    rest
                }
                [] => break,
            };
        }
        self.scope.truncate(outer);
        text
    }

    /// Whether a parenthesis after this text would end a lambda.
    fn closes_lambda(&self, text: &str) -> bool {
        let mut depth = 0;
        let opening = text.rfind(|character| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            depth < 0
        });
        opening.is_some_and(|at| text[at + 1..].starts_with('\\'))
    }

    fn known(&mut self, kind: char, size: &str) -> Option<String> {
        let fits = |named: &&Named| named.kind == kind && (named.size == size || !"vm".contains(kind));
        let names: Vec<&Named> = self.scope.iter().filter(fits).collect();
        // The latest names are the most interesting.
        let at = self.rng.usize(..names.len().max(1)).max(self.rng.usize(..names.len().max(1)));
        names.get(at).map(|named| named.name.clone())
    }

    fn expression(&mut self, kind: char, size: &str, fuel: u32) -> String {
        let templates = match kind {
            'N' => return size.into(),
            'n' => return self.size(),
            'i' => return format!("({} + {})", self.known('i', "").unwrap_or("h".into()), self.rng.u32(..3)),
            'u' if self.rng.u32(..4) == 0 => {
                let (irregular, count) = (format!("n{}", self.names), self.expression('i', size, 0));
                self.names += 1;
                return format!("(let {irregular} = {count} % 3 in {})", self.expression('v', &irregular, fuel));
            }
            'u' => {
                let size = self.size();
                return self.expression('v', &size, fuel);
            }
            's' => SCALARS,
            'v' => VECTORS,
            _ => MATRICES,
        };
        if fuel == 0 || self.rng.u32(..5) == 0 {
            return self.leaf(kind, size);
        }
        let size = if kind == 's' { self.size() } else { size.into() };
        let template = templates[self.rng.usize(..templates.len())];
        let attribute = ATTRIBUTES.get(self.rng.usize(..40)).map_or(String::new(), |it| format!("#[{it}] "));
        format!("({attribute}({}))", self.fill(template, &size, fuel - 1))
    }

    fn size(&mut self) -> String {
        ["w", "h", "h", "2"][self.rng.usize(..4)].into()
    }

    fn leaf(&mut self, kind: char, size: &str) -> String {
        let known = self.known(kind, size).filter(|_| self.rng.u32(..4) > 0);
        let template = match (kind, size) {
            ('s', _) if self.rng.bool() => "(pick xs $i)",
            ('s', _) => "(pick (row xss $i) $i)",
            ('v', "h") => "(row xss $i)",
            ('v', _) => "(fit $N xs)",
            _ => "(map (fit $N) xss)",
        };
        known.unwrap_or_else(|| self.fill(template, size, 0))
    }
}
