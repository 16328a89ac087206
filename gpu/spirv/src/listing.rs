//! A module as text that `spirv-as` reads, with names for its ids and a source for each line.

use std::fmt;

use lens_ir::{Cancel, Listing, Origin, Scalar};
use lens_kernels::code::CalleeId;
use lens_kernels::host::NamedKernel;
use lens_syntax::Prim;
use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Target, Translation, translate};

/// Adds the kernel's module for the default target.
pub fn disassemble(kernel: &NamedKernel, listing: &mut Listing, cancel: Cancel) {
    let Translation { module, maps, .. } = translate(&kernel.code, &Target::default(), cancel);
    let notes_of =
        |callee: Option<CalleeId>| callee.map_or(&kernel.notes, |callee| &kernel.notes.callees[callee].notes);
    let mut names = Names::default();
    module.debug_names.iter().chain(&module.types_global_values).for_each(|inst| names.declare(inst));
    for function in module.functions.iter().filter_map(|function| function.def_id()) {
        let Some((callee, map)) = maps.get(&function) else { continue };
        if let Some(callee) = callee {
            names.give(function, &format!("{}_{function}", kernel.notes.callees[*callee].name));
        }
        let named = map.ids.iter().map(|(reg, id)| (notes_of(*callee).name(reg), id));
        named.filter(|(name, _)| !name.is_empty()).for_each(|(name, &id)| names.give(id, &format!("{name}_{id}")));
    }

    listing.line(kernel.origin, format_args!("; kernel {}", kernel.name));
    let mut line = |origin: Origin, inst: &Instruction| {
        cancel.poll_at(listing.origins.len() as u32);
        listing.line(if origin == Origin::NONE { kernel.origin } else { origin }, names.line(inst));
    };
    module.global_inst_iter().for_each(|inst| line(Origin::NONE, inst));
    for function in &module.functions {
        function.def.iter().chain(&function.parameters).for_each(|inst| line(Origin::NONE, inst));
        let stretches = function.def_id().and_then(|id| maps.get(&id)).into_iter().flat_map(|(callee, map)| {
            map.stretches.iter().map(|&(start, inst)| (start, notes_of(*callee).origin(inst)))
        });
        let (mut stretches, mut origin) = (stretches.peekable(), Origin::NONE);
        let insts = function.blocks.iter().flat_map(|block| block.label.iter().chain(&block.instructions));
        for (position, inst) in insts.chain(&function.end).enumerate() {
            while let Some((_, next)) = stretches.next_if(|&(start, _)| start <= position) {
                origin = next;
            }
            line(origin, inst);
        }
    }
}

#[derive(Default)]
struct Names {
    names: FxHashMap<Word, String>,
    taken: FxHashSet<String>,
    prims: FxHashMap<Word, Prim>,
}

impl Names {
    /// An id keeps its first name, and its number if the name is taken.
    fn give(&mut self, id: Word, name: &str) {
        let name = name.replace('-', "n").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !self.names.contains_key(&id) && self.taken.insert(name.clone()) {
            self.names.insert(id, name);
        }
    }

    fn name(&self, id: Word) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    fn declare(&mut self, inst: &Instruction) {
        let id = inst.result_id.unwrap_or_default();
        let name = match (inst.class.opcode, &inst.operands[..]) {
            (Op::Name, [Operand::IdRef(named), Operand::LiteralString(name)]) => return self.give(*named, name),
            (op @ (Op::TypeInt | Op::TypeFloat), [Operand::LiteralBit32(width), ..]) => {
                let name = format!("{}{width}", if op == Op::TypeInt { 'u' } else { 'f' });
                self.prims.insert(id, name.parse().expect("every numeric type is a primitive one"));
                name
            }
            (Op::TypePointer, [Operand::StorageClass(class), Operand::IdRef(to)]) => {
                format!("ptr_{class:?}_{}", self.name(*to))
            }
            (Op::TypeBool, _) => "bool".into(),
            (Op::TypeVoid, _) => "void".into(),
            (Op::ConstantTrue, _) => "true".into(),
            (Op::ConstantFalse, _) => "false".into(),
            (Op::SpecConstant, _) => format!("constant_{id}"),
            _ => match self.constant(inst) {
                Some(value) => format!("{}_{}", value.prim(), number(value)),
                None => return,
            },
        };
        self.give(id, &name);
    }

    fn constant(&self, inst: &Instruction) -> Option<Scalar> {
        let bits = match (inst.class.opcode, &inst.operands[..]) {
            (Op::Constant, &[Operand::LiteralBit32(bits)]) => bits.into(),
            (Op::Constant, &[Operand::LiteralBit64(bits)]) => bits,
            _ => return None,
        };
        Some(Scalar::from_bits(self.prims[&inst.result_type?], bits))
    }

    fn line(&self, inst: &Instruction) -> impl fmt::Display {
        let id = |f: &mut fmt::Formatter, before: &str, id: Word| match self.names.get(&id) {
            Some(name) => write!(f, "{before}%{name}"),
            None => write!(f, "{before}%{id}"),
        };
        fmt::from_fn(move |f| {
            if let Some(result) = inst.result_id {
                id(f, "", result)?;
                f.write_str(" = ")?;
            }
            write!(f, "Op{}", inst.class.opname)?;
            inst.result_type.map_or(Ok(()), |ty| id(f, " ", ty))?;
            inst.operands.iter().try_for_each(|operand| match (operand, operand.id_ref_any()) {
                (_, Some(named)) => id(f, " ", named),
                _ if let Some(value) = self.constant(inst) => write!(f, " {}", literal(value)),
                (&Operand::LiteralExtInstInteger(code), _) => {
                    write!(f, " {:?}", GlslStd450Op::from_u32(code).expect("we import one instruction set"))
                }
                _ => write!(f, " {}", operand.disassemble()),
            })
        })
    }
}

fn number(value: Scalar) -> String {
    match value.prim() {
        Prim::F64 => format!("{:?}", value.float()),
        prim if prim.is_float() => format!("{:?}", value.float() as f32),
        _ => value.bits().to_string(),
    }
}

/// The assembler spells an infinity or a NaN with an exponent that is one too large.
fn literal(value: Scalar) -> String {
    let exponent = match value.prim() {
        _ if value.float().is_finite() => return number(value),
        Prim::F16 => 16,
        Prim::F32 => 128,
        _ => 1024,
    };
    let (sign, fraction) = (if value.float() < 0.0 { "-" } else { "" }, if value.float().is_nan() { ".8" } else { "" });
    format!("{sign}0x1{fraction}p+{exponent}")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cranelift_entity::EntityRef;
    use expect_test::expect;
    use lens_kernels::code::{Function, Id, Kernel, Type};

    use super::*;

    #[test]
    fn a_listing_has_the_sources_names_and_origins() {
        let (function, notes) = Function::build(&[Type::Block], |b, args| {
            let element = args[0].named("xs").elements(Prim::F16).at(b.id(Id::Lane));
            let x = element.get().named("x'");
            b.set_origin(Origin::new(2));
            element.set((x * -1.5).min(f64::INFINITY));
            Vec::new()
        });
        let code = Arc::new(Kernel { function, constants: 1 });
        let kernel =
            NamedKernel { name: "main.map#1".into(), code, notes, origin: Origin::new(1), choices: Vec::new() };
        let mut listing = Listing::default();
        disassemble(&kernel, &mut listing, Cancel::NEVER);
        let lines =
            listing.text.lines().zip(listing.origins).map(|(line, origin)| format!("{} {line}\n", origin.index()));
        expect![[r#"
            1 ; kernel main.map#1
            1 OpCapability Shader
            1 OpCapability Float16
            1 OpCapability Int64
            1 OpCapability StorageBuffer16BitAccess
            1 OpCapability SignedZeroInfNanPreserve
            1 OpCapability VulkanMemoryModel
            1 OpCapability PhysicalStorageBufferAddresses
            1 %1 = OpExtInstImport "GLSL.std.450"
            1 OpMemoryModel PhysicalStorageBuffer64 Vulkan
            1 OpEntryPoint GLCompute %7 "main" %14 %LocalInvocationId
            1 OpExecutionMode %7 SignedZeroInfNanPreserve 16
            1 OpName %LocalInvocationId "LocalInvocationId"
            1 OpDecorate %constant_3 SpecId 0
            1 OpDecorate %6 BuiltIn WorkgroupSize
            1 OpDecorate %12 Block
            1 OpMemberDecorate %12 0 Offset 0
            1 OpDecorate %LocalInvocationId BuiltIn LocalInvocationId
            1 OpDecorate %32 NoContraction
            1 OpDecorate %34 NoContraction
            1 %u32 = OpTypeInt 32 0
            1 %constant_3 = OpSpecConstant %u32 1
            1 %u32_1 = OpConstant %u32 1
            1 %5 = OpTypeVector %u32 3
            1 %6 = OpSpecConstantComposite %5 %constant_3 %u32_1 %u32_1
            1 %void = OpTypeVoid
            1 %9 = OpTypeFunction %void
            1 %u64 = OpTypeInt 64 0
            1 %12 = OpTypeStruct %u64
            1 %ptr_PushConstant_12 = OpTypePointer PushConstant %12
            1 %14 = OpVariable %ptr_PushConstant_12 PushConstant
            1 %ptr_PushConstant_u64 = OpTypePointer PushConstant %u64
            1 %u32_0 = OpConstant %u32 0
            1 %ptr_Input_5 = OpTypePointer Input %5
            1 %LocalInvocationId = OpVariable %ptr_Input_5 Input
            1 %u64_2 = OpConstant %u64 2
            1 %f16 = OpTypeFloat 16
            1 %ptr_PhysicalStorageBuffer_f16 = OpTypePointer PhysicalStorageBuffer %f16
            1 %f16_n1_5 = OpConstant %f16 -1.5
            1 %f16_inf = OpConstant %f16 0x1p+16
            1 %7 = OpFunction %void None %9
            1 %10 = OpLabel
            1 %17 = OpAccessChain %ptr_PushConstant_u64 %14 %u32_0
            1 %xs_18 = OpLoad %u64 %17
            1 %21 = OpLoad %5 %LocalInvocationId
            1 %lane_22 = OpCompositeExtract %u32 %21 0
            1 %23 = OpUConvert %u64 %lane_22
            1 %25 = OpIMul %u64 %23 %u64_2
            1 %26 = OpIAdd %u64 %xs_18 %25
            1 %29 = OpConvertUToPtr %ptr_PhysicalStorageBuffer_f16 %26
            1 %x__30 = OpLoad %f16 %29 Aligned 2
            2 %32 = OpFMul %f16 %x__30 %f16_n1_5
            2 %34 = OpExtInst %f16 %1 NMin %32 %f16_inf
            2 %35 = OpUConvert %u64 %lane_22
            2 %36 = OpIMul %u64 %35 %u64_2
            2 %37 = OpIAdd %u64 %xs_18 %36
            2 %38 = OpConvertUToPtr %ptr_PhysicalStorageBuffer_f16 %37
            2 OpStore %38 %34 Aligned 2
            2 OpReturn
            2 OpFunctionEnd
        "#]]
        .assert_eq(&lines.collect::<String>());
    }
}
