//! Arrays as generated code sees them.

use lens_ir::{Prim, Type};

use super::context::Cx;
use crate::{Array, Loc, Val};

/// An LMAD over run-time values. The offset and the strides are `i64` in a device block, and `i32` in any other array.
#[derive(Clone)]
pub struct View<'b> {
    pub array: Array<'b>,
    pub offset: Val<'b>,
    pub dims: Vec<Dim<'b>>,
    pub is_private: bool,
    pub is_coherent: bool,
}

#[derive(Clone, Copy)]
pub struct Dim<'b> {
    pub size: Val<'b>,
    pub stride: Val<'b>,
}

/// A value of the IR.
#[derive(Clone)]
pub enum Item<'b> {
    Scalar(Val<'b>),
    Array(View<'b>),
}

/// Room for a number of tuples, as one array for each component.
pub struct Buffer<'b>(Vec<View<'b>>);

impl<'b> View<'b> {
    /// The array's first element.
    pub fn start(array: Array<'b>) -> View<'b> {
        let offset = array.b.number(if array.is_block() { Prim::I64 } else { Prim::I32 }, 0);
        View { array, offset, dims: Vec::new(), is_private: false, is_coherent: false }
    }

    /// The whole array, in row-major order.
    pub fn direct(array: Array<'b>, shape: &[Val<'b>]) -> View<'b> {
        let start = View::start(array);
        let mut dims: Vec<Dim> = Vec::new();
        for &size in shape.iter().rev() {
            let stride = dims.last().map_or(start.offset.lit(1), |inner| start.index(inner.size) * inner.stride);
            dims.push(Dim { size, stride });
        }
        dims.reverse();
        View { dims, ..start }
    }

    pub fn shape(&self) -> Vec<Val<'b>> {
        self.dims.iter().map(|dim| dim.size).collect()
    }

    /// Fixes the outermost dimensions.
    pub fn row(&self, index: &[Val<'b>]) -> View<'b> {
        let offset = index.iter().zip(&self.dims).fold(self.offset, |sum, (&i, dim)| sum + self.index(i) * dim.stride);
        View { offset, dims: self.dims[index.len()..].to_vec(), ..*self }
    }

    pub fn at(&self, index: &[Val<'b>]) -> Loc<'b> {
        debug_assert_eq!(index.len(), self.dims.len());
        let element = self.array.at(self.row(index).offset);
        if self.is_coherent { element.coherent() } else { element }
    }

    /// The array, or without dimensions its one element.
    pub fn read(self) -> Item<'b> {
        if self.dims.is_empty() { Item::Scalar(self.at(&[]).get()) } else { Item::Array(self) }
    }

    /// Whether the two are known to be the same elements.
    pub fn is(&self, other: &View<'b>) -> bool {
        self.array.base == other.array.base
            && self.offset.is(other.offset)
            && self.dims.iter().zip(&other.dims).all(|(a, b)| a.stride.is(b.stride))
    }

    /// This view if the condition holds, and else the other, which has the same shape. Both are of blocks.
    pub fn or_else(&self, condition: Val<'b>, other: &View<'b>) -> View<'b> {
        let block = condition.b.choose(condition, || self.array.as_block(), || other.array.as_block());
        let dim =
            |(own, other): (&Dim<'b>, &Dim<'b>)| Dim { stride: condition.select(own.stride, other.stride), ..*own };
        View {
            array: block.elements(self.array.prim),
            offset: condition.select(self.offset, other.offset),
            dims: self.dims.iter().zip(&other.dims).map(dim).collect(),
            ..*self
        }
    }

    fn index(&self, value: Val<'b>) -> Val<'b> {
        value.to(self.offset.prim())
    }
}

impl<'b> Item<'b> {
    #[track_caller]
    pub fn scalar(&self) -> Val<'b> {
        match self {
            Item::Scalar(value) => *value,
            Item::Array(_) => panic!("an array is not a scalar"),
        }
    }
}

impl<'b> Buffer<'b> {
    pub fn on_device(cx: &Cx<'b>, types: &[&Type], count: Val<'b>) -> Buffer<'b> {
        let component = |ty: &&Type| {
            let shape = [vec![count], cx.values(ty.shape())].concat();
            View::direct(cx.allocate(ty.prim(), &shape, cx.b.origin()).elements(ty.prim()), &shape)
        };
        Buffer(types.iter().map(component).collect())
    }

    /// Of scalars. The host knows the count, as it does for [`Buffer::private`].
    pub fn shared(cx: &Cx<'b>, types: &[&Type], count: Val<'b>) -> Buffer<'b> {
        Buffer(types.iter().map(|ty| View::direct(cx.b.shared(ty.prim(), count), &[count])).collect())
    }

    pub fn private(cx: &Cx<'b>, types: &[&Type], count: Val<'b>) -> Buffer<'b> {
        Buffer(types.iter().map(|ty| View::direct(cx.b.private(ty.prim(), count), &[count])).collect())
    }

    pub fn get(&self, position: Val<'b>) -> Vec<Item<'b>> {
        self.0.iter().map(|component| component.row(&[position]).read()).collect()
    }

    pub fn set(&self, cx: &Cx<'b>, position: Val<'b>, tuple: &[Item<'b>]) {
        for (component, item) in self.0.iter().zip(tuple) {
            cx.store(&component.row(&[position]), item);
        }
    }
}
