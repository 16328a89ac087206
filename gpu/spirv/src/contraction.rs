//! Which of a kernel's floating-point operations the driver may *contract*: fuse with a neighbour, or rearrange.
//!
//! SPIR-V has one decoration that forbids both. Mesa's drivers turn `(1 + x) - x` into 1 without it, and no driver uses
//! a fused multiply-add with it. So it is left off just a sum of a product, and that product. Metal rearranges nothing
//! in a kernel that keeps infinities, and gets each decorated operation as a call that is not optimised, so there it is
//! left off all of the program's sums and products. Conversions and the software maths always have it.

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::PrimOp;
use lens_kernels::code::{Function, Op, Operand, Reg, walk};

use crate::Target;

/// The results of those operations.
pub(crate) fn contractible(kernel: &Function, target: &Target) -> EntitySet<Reg> {
    let mut uses = SecondaryMap::<Reg, u32>::new();
    walk(&kernel.body, &mut |inst| inst.op.for_each_reg(|reg| uses[reg] += 1));
    let (mut products, mut found) = (EntitySet::new(), EntitySet::new());
    walk(&kernel.body, &mut |inst| {
        let Op::Prim(op, args) = &inst.op else { return };
        let result = inst.results[0];
        if !kernel.regs[result].ty.prim().is_float() {
            return;
        }
        let is_product = *op == PrimOp::Mul || *op == PrimOp::Pow && is_constant(args[1], 2.0);
        let is_sum = matches!(op, PrimOp::Add | PrimOp::Sub);
        if target.is_metal && (is_product || is_sum) {
            found.insert(result);
        }
        // A driver would fold a zero away, and with it the NaN of `inf * 0` or the sign of `-0 + 0`.
        if args.iter().any(|&arg| is_constant(arg, 0.0)) {
            return;
        }
        // A product with two uses could cancel against itself.
        if is_product && uses[result] == 1 {
            products.insert(result);
        }
        let mut terms = args.iter().filter_map(|arg| arg.as_reg());
        // With both of two products free, a driver could factor `a·b + a·c`.
        if let Some(product) = terms.rfind(|&term| is_sum && products.contains(term)) {
            found.extend([product, result]);
        }
    });
    found
}

fn is_constant(operand: Operand, number: f64) -> bool {
    matches!(operand, Operand::Const(value) if value.float() == number)
}
