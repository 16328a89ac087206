//! What compiled code calls for the operations that have no instruction.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Type, Value};
use lens_ir::{MathFn, Prim, PrimOp, Scalar};

use super::{Emitter, type_of};

/// An operation left to [`PrimOp::eval`], with its operands' types.
pub struct Evaluation(PrimOp, Vec<Prim>);

extern "C" fn evaluate(Evaluation(op, prims): &Evaluation, x: u64, y: u64, z: u64) -> u64 {
    let mut args = [Scalar::FALSE; 3];
    args.iter_mut().zip(prims).zip([x, y, z]).for_each(|((arg, &prim), bits)| *arg = Scalar::from_bits(prim, bits));
    op.eval(&args[..prims.len()]).bits()
}

/// The system's own functions, which are the fastest, for the operations that programs spend their time in.
fn native(op: PrimOp, prim: Prim) -> Option<*const ()> {
    macro_rules! function {
        ($method:ident($($arg:ident),*)) => {{
            extern "C" fn single($($arg: f32),*) -> f32 { f32::$method($($arg),*) }
            extern "C" fn double($($arg: f64),*) -> f64 { f64::$method($($arg),*) }
            [single as *const (), double as *const ()]
        }};
    }
    let [single, double] = match op {
        PrimOp::Pow => function!(powf(x, y)),
        PrimOp::Math(MathFn::Exp) => function!(exp(x)),
        PrimOp::Math(MathFn::Log) => function!(ln(x)),
        PrimOp::Math(MathFn::Log2) => function!(log2(x)),
        PrimOp::Math(MathFn::Sin) => function!(sin(x)),
        PrimOp::Math(MathFn::Cos) => function!(cos(x)),
        PrimOp::Math(MathFn::Tan) => function!(tan(x)),
        PrimOp::Math(MathFn::Tanh) => function!(tanh(x)),
        PrimOp::Math(MathFn::Atan2) => function!(atan2(x, y)),
        _ => return None,
    };
    match prim {
        Prim::F32 => Some(single),
        Prim::F64 => Some(double),
        _ => None,
    }
}

impl Emitter<'_, '_> {
    fn call(&mut self, function: *const (), args: &[Value], result: Type) -> Value {
        let mut signature = Signature::new(self.b.func.signature.call_conv);
        signature.params.extend(args.iter().map(|&arg| AbiParam::new(self.b.func.dfg.value_type(arg))));
        signature.returns.push(AbiParam::new(result));
        let (signature, address) = (self.b.import_signature(signature), self.address_of(function));
        self.leave_trail();
        let call = self.b.ins().call_indirect(signature, address, args);
        self.b.inst_results(call)[0]
    }

    pub fn call_library(&mut self, op: PrimOp, prims: Vec<Prim>, args: &[Value]) -> Value {
        let result = type_of(op.result(prims[op.typed_operand()]));
        if let Some(function) = native(op, prims[0]) {
            return self.call(function, args, result);
        }
        let evaluation: *const Evaluation = self.attachments.evaluations.push_back_mut(Evaluation(op, prims));
        let mut words = vec![self.address_of(evaluation)];
        for &arg in args.iter().cycle().take(3) {
            let bits = self.cast(arg, self.b.func.dfg.value_type(arg).as_int());
            words.push(self.resize(bits, false, I64));
        }
        let word = self.call(evaluate as *const (), &words, I64);
        let bits = self.resize(word, false, result.as_int());
        self.cast(bits, result)
    }
}
