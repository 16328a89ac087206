//! The variables of size inference, and what is known of each.
//!
//! An *open* size is yet to be decided. An *unknown* size is decided at run time, and equals only itself.
//!
//! An open type has a known skeleton, but takes its sizes from the first type that it meets. That lets a type
//! parameter stand for a dependent function type, which no skeleton can spell. It is *forced* to show its outermost
//! constructor when that is needed sooner.
//!
//! Scopes are intervals on a clock. An open variable may mention a name only if it was born in that name's scope.

use cranelift_entity::PrimaryMap;
use lens_syntax::{Lifted, NodeId, SmolStr};

use crate::infer::skeleton::{self, Solver};
use crate::types::{Floating, Fold, FoldFloating, Substitution};
use crate::{Arrow, Origin, Size, Type, Var, VarInfo, VarNames};

pub(super) struct Vars<'a> {
    pub slots: PrimaryMap<Var, Slot>,
    pub info: PrimaryMap<Var, VarInfo>,
    skeletons: Option<&'a Solver<'a>>,
    clock: Time,
    /// An erroneous type has met a sound one, so what is still open may be open for that reason.
    pub is_tainted: bool,
    /// Parameters of function types that a variable from outside has been allowed to mention.
    pub captured: Vec<Var>,
}

pub(super) type Time = u32;

/// The birth of a variable that may mention anything.
pub(super) const ANY_TIME: Time = Time::MAX;

#[derive(Clone)]
pub(super) enum Slot {
    /// A value or a size that is in scope between two times.
    Named(Time, Time),
    TypeParam(Lifted),
    Unknown,
    OpenSize(Time),
    Size(Size),
    OpenType {
        born: Time,
        lifted: Lifted,
        skeleton: Type,
    },
    /// A lifted type may have hidden sizes, of which each occurrence has its own.
    Type(Type, Box<[Var]>),
}

impl Slot {
    /// A variable that a quantifier or an arrow binds, and that nothing outside may mention.
    pub const BOUND: Slot = Slot::Named(0, 0);
}

impl<'a> Vars<'a> {
    pub fn new() -> Self {
        Vars {
            slots: PrimaryMap::new(),
            info: PrimaryMap::new(),
            skeletons: None,
            clock: 1,
            is_tainted: false,
            captured: Vec::new(),
        }
    }

    /// Takes over the variables of the first pass.
    pub fn after(solver: &'a Solver<'a>, node_of: impl Fn(Var) -> Option<NodeId>) -> Self {
        let mut vars = Vars { skeletons: Some(solver), is_tainted: solver.is_tainted, ..Vars::new() };
        for (var, slot) in &solver.slots {
            let slot = if let skeleton::Slot::Param(lifted, _) = *slot { Slot::TypeParam(lifted) } else { Slot::BOUND };
            let (node, origin) =
                node_of(var).map_or((NodeId::ITEM_NAME, Origin::Anonymous), |node| (node, Origin::Written));
            vars.add(slot, VarInfo { name: solver.var_name(var), node, origin });
        }
        vars
    }

    pub fn add(&mut self, slot: Slot, info: VarInfo) -> Var {
        self.info.push(info);
        self.slots.push(slot)
    }

    pub fn invent(&mut self, slot: Slot, node: impl Into<NodeId>, origin: Origin) -> Var {
        self.add(slot, VarInfo { name: SmolStr::default(), node: node.into(), origin })
    }

    /// A new variable with the name and the origin of another.
    pub fn copy(&mut self, var: Var, slot: Slot) -> Var {
        self.add(slot, self.info[var].clone())
    }

    pub fn now(&mut self) -> Time {
        self.clock += 1;
        self.clock
    }

    /// The first of the variables that are yet to be made.
    pub fn next(&self) -> Var {
        self.slots.next_key()
    }

    pub fn open_size(&mut self, node: impl Into<NodeId>, origin: Origin) -> Size {
        let born = self.now();
        Size::Var(self.invent(Slot::OpenSize(born), node, origin))
    }

    /// A type of that skeleton, with sizes yet to be decided.
    pub fn open_type(&mut self, skeleton: &Type, lifted: Lifted, node: impl Into<NodeId>, origin: Origin) -> Type {
        let born = self.now();
        self.open_type_at(born, skeleton, lifted, VarInfo { name: SmolStr::default(), node: node.into(), origin })
    }

    fn open_type_at(&mut self, born: Time, skeleton: &Type, lifted: Lifted, info: VarInfo) -> Type {
        match self.skeletons.map_or(skeleton, |solver| solver.head(skeleton)) {
            sizeless @ (Type::Error | Type::Prim(_) | Type::Var(_)) => sizeless.clone(),
            skeleton => Type::Var(self.add(Slot::OpenType { born, lifted, skeleton: skeleton.clone() }, info)),
        }
    }

    pub fn enter_scope(&mut self, name: Var) {
        self.slots[name] = Slot::Named(self.now(), Time::MAX);
    }

    pub fn leave_scope(&mut self, name: Var) {
        let now = self.now();
        if let Slot::Named(_, until) = &mut self.slots[name] {
            *until = now;
        }
    }

    /// Whether a variable that was born then may mention `var`.
    pub fn is_visible(&self, var: Var, born: Time) -> bool {
        !matches!(self.slots[var], Slot::Named(from, until) if born != ANY_TIME && !(from..until).contains(&born))
    }

    pub fn is_unknown(&self, var: Var) -> bool {
        matches!(self.slots[var], Slot::Unknown)
    }

    /// The variable and its birth, if the size is an open one.
    pub fn as_open_size(&self, size: &Size) -> Option<(Var, Time)> {
        let var = self.size_head(size).as_var()?;
        if let Slot::OpenSize(born) = self.slots[var] { Some((var, born)) } else { None }
    }

    pub fn as_open_type(&self, ty: &Type) -> Option<Var> {
        if let Type::Var(var) = *ty
            && let Slot::OpenType { .. } = self.slots[var]
        {
            Some(var)
        } else {
            None
        }
    }

    pub fn size_head<'s>(&'s self, mut size: &'s Size) -> &'s Size {
        while let Size::Var(var) = size
            && let Slot::Size(solution) = &self.slots[*var]
        {
            size = solution;
        }
        size
    }

    /// The type with its outermost constructor showing, unless it is open.
    pub fn head(&mut self, mut ty: Type) -> Type {
        while let Type::Var(var) = ty
            && let Slot::Type(solution, hidden) = self.slots[var].clone()
        {
            ty = self.rename(&hidden, &solution, Slot::OpenSize(ANY_TIME)).1;
        }
        ty
    }

    /// The type with its outermost constructor showing.
    pub fn force(&mut self, ty: &Type) -> Type {
        let ty = self.head(ty.clone());
        let Type::Var(var) = ty else { return ty };
        let Slot::OpenType { born, lifted, skeleton } = self.slots[var].clone() else { return ty };
        let lifted = match skeleton {
            Type::Array(..) => Lifted::No,
            Type::Function(_) => Lifted::Fully,
            _ => lifted,
        };
        let info = self.info[var].clone();
        let forced = OneLevel { vars: self, born, lifted, info }.type_children(&skeleton).unwrap_or(skeleton);
        self.slots[var] = Slot::Type(forced.clone(), Box::default());
        forced
    }

    /// New variables for `old` ones, and `ty` in terms of them.
    pub fn rename(&mut self, old: &[Var], ty: &Type, slot: Slot) -> (Vec<Var>, Type) {
        let new: Vec<Var> = old.iter().map(|&var| self.copy(var, slot.clone())).collect();
        let ty = Substitution::of_sizes(old.iter().copied().zip(new.iter().map(|&var| Size::Var(var)))).apply(ty);
        (new, ty)
    }

    /// The type with all that is known filled in, and the hidden sizes that have come to light.
    pub fn resolve_floating(&mut self, ty: &Type) -> (Floating, Type) {
        let mut resolve = Resolve { vars: self, floating: Floating::default(), force: Force::Nothing };
        let ty = resolve.apply(ty);
        (resolve.floating, ty)
    }

    pub fn resolve(&mut self, ty: &Type) -> Type {
        self.resolve_forcing(ty, Force::Nothing)
    }

    /// The type with all that is known filled in, and [`Size::Any`] for hidden sizes that no arrow binds.
    pub fn resolve_forcing(&mut self, ty: &Type, force: Force) -> Type {
        if let Type::Prim(_) = ty {
            return ty.clone();
        }
        let mut resolve = Resolve { vars: self, floating: Floating::default(), force };
        let ty = resolve.apply(ty);
        let Floating { sizes, from_params } = resolve.floating;
        if sizes.is_empty() && from_params.is_empty() {
            return ty;
        }
        Substitution::of_sizes(sizes.into_iter().chain(from_params).map(|var| (var, Size::Any))).apply(&ty)
    }

    pub fn resolve_size(&mut self, size: &Size) -> Size {
        Resolve { vars: self, floating: Floating::default(), force: Force::Nothing }.apply_to_size(size)
    }
}

impl VarNames for Vars<'_> {
    fn var_name(&self, var: Var) -> SmolStr {
        self.info[var].name.clone()
    }
}

/// Which open types to force while resolving.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Force {
    Nothing,
    /// Those born since then, outside functions.
    DataSince(Time),
    Everything,
}

struct Resolve<'v, 'a> {
    vars: &'v mut Vars<'a>,
    floating: Floating,
    force: Force,
}

impl Fold for Resolve<'_, '_> {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        let &Type::Var(var) = ty else { return self.type_children(ty) };
        let solution = match (self.vars.slots[var].clone(), self.force) {
            (Slot::Type(solution, hidden), _) => {
                let (hidden, solution) = self.vars.rename(&hidden, &solution, Slot::BOUND);
                self.floating.sizes.extend(hidden);
                solution
            }
            (Slot::OpenType { .. }, Force::Everything) => self.vars.force(ty),
            (Slot::OpenType { born, skeleton, .. }, Force::DataSince(time))
                if born >= time && skeleton.as_arrow().is_none() =>
            {
                self.vars.force(ty)
            }
            _ => return None,
        };
        Some(crate::with_stack(|| self.apply(&solution)))
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        match size {
            Size::Var(var) if matches!(self.vars.slots[*var], Slot::Size(_)) => {
                let solution = self.vars.size_head(size).clone();
                Some(crate::with_stack(|| self.apply_to_size(&solution)))
            }
            _ => self.size_children(size),
        }
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        let force = self.force;
        if let Force::DataSince(_) = force {
            self.force = Force::Nothing;
        }
        let arrow = self.catch_floating(arrow);
        self.force = force;
        arrow
    }
}

impl FoldFloating for Resolve<'_, '_> {
    fn floating(&mut self) -> &mut Floating {
        &mut self.floating
    }
}

/// Makes the children of a skeleton open.
struct OneLevel<'v, 'a> {
    vars: &'v mut Vars<'a>,
    born: Time,
    lifted: Lifted,
    info: VarInfo,
}

impl Fold for OneLevel<'_, '_> {
    fn ty(&mut self, skeleton: &Type) -> Option<Type> {
        Some(self.vars.open_type_at(self.born, skeleton, self.lifted, self.info.clone()))
    }

    fn size(&mut self, _: &Size) -> Option<Size> {
        Some(Size::Var(self.vars.add(Slot::OpenSize(self.born), self.info.clone())))
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        Some(Arrow::new(self.apply(&arrow.param), self.apply(&arrow.result)))
    }
}
