// Answers questions about the register model of the installed LLVM: one line in, one line out.
// A line is a verb and its arguments, separated by spaces. model.rs and budgets.rs ask them.
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <iostream>

using Class = const llvm::TargetRegisterClass *;
using Info = const llvm::MCSubtargetInfo *;
using Pair = std::pair<unsigned, unsigned>;

// The back end installs no headers, so these repeat the declarations that we call.
namespace llvm {
struct AMDGPUSubtarget {
  static const AMDGPUSubtarget &get(const MachineFunction &);
  Pair getWavesPerEU(const Function &) const;
  Pair getOccupancyWithWorkGroupSizes(unsigned, Pair) const;
  unsigned getMaxLocalMemSizeWithWaveCount(unsigned, const Function &) const;
};
struct GCNSubtarget {
  unsigned getMaxNumSGPRs(const MachineFunction &) const;
  unsigned getMaxNumVGPRs(const Function &) const;
  Pair getMaxNumVectorRegs(const Function &) const;
  unsigned getOccupancyWithNumSGPRs(unsigned) const;
  unsigned getOccupancyWithNumVGPRs(unsigned, unsigned) const;
};
struct SIInstrInfo {
  static unsigned getMaxMUBUFImmOffset(const GCNSubtarget &);
};
struct SIRegisterInfo {
  static Class getSGPRClassForBitWidth(unsigned);
  Class getVGPRClassForBitWidth(unsigned) const;
  Class getAGPRClassForBitWidth(unsigned) const;
  Class getVectorSuperClassForBitWidth(unsigned) const;
  Class getDefaultVectorSuperClassForBitWidth(unsigned) const;
  Class getAlignedLo256VGPRClassForBitWidth(unsigned) const;
  Class getEquivalentVGPRClass(Class) const;
  Class getEquivalentAGPRClass(Class) const;
  Class getEquivalentAVClass(Class) const;
  Class getEquivalentSGPRClass(Class) const;
  MCRegister reservedPrivateSegmentBufferReg(const MachineFunction &) const;
};
namespace AMDGPU {
MCRegister getMCReg(MCRegister, const MCSubtargetInfo &);
unsigned getNSAMaxSize(const MCSubtargetInfo &, bool);
unsigned getMaxNumUserSGPRs(const MCSubtargetInfo &);
unsigned getNumFlatOffsetBits(const MCSubtargetInfo &);
namespace IsaInfo {
unsigned getEUsPerCU(Info), getMaxWavesPerEU(Info), getWavefrontSize(Info), getLocalMemorySize(Info);
unsigned getAddressableNumSGPRs(Info), getAddressableNumVGPRs(Info, unsigned);
unsigned getMaxNumSGPRs(Info, unsigned, bool), getMinNumSGPRs(Info, unsigned);
unsigned getMaxNumVGPRs(Info, unsigned, unsigned), getMinNumVGPRs(Info, unsigned, unsigned);
unsigned getVGPREncodingGranule(Info, std::optional<bool>);
} // namespace IsaInfo
} // namespace AMDGPU
} // namespace llvm

using namespace llvm;
using namespace llvm::AMDGPU::IsaInfo;

namespace {
struct Probe {
  raw_ostream &Out = outs();
  SmallVector<StringRef> Words;
  LLVMContext Context;
  Module M{"probe", Context};
  std::unique_ptr<TargetMachine> TM;
  std::unique_ptr<MachineModuleInfo> MMI;
  const TargetSubtargetInfo *ST = nullptr;
  const TargetRegisterInfo *TRI = nullptr;
  MachineFunction *MF = nullptr;
  StringMap<unsigned> ByName;
  // The registers in the order in which they were asked about. Sets are printed as places in this list.
  std::vector<MCRegister> Asked;

  unsigned number(unsigned Word) { return std::stoul(Words[Word].str()); }
  Class regClass(unsigned Word) { return TRI->getRegClass(number(Word)); }
  const GCNSubtarget &gcn() { return *reinterpret_cast<const GCNSubtarget *>(ST); }
  const SIRegisterInfo &si() { return *reinterpret_cast<const SIRegisterInfo *>(TRI); }

  void put(Class RC) { RC ? Out << ' ' << RC->getID() : Out << " -"; }
  void put(Pair Both) { putAll(Both.first, Both.second); }
  template <class T> void put(T Value) { Out << ' ' << Value; }
  template <class... T> void putAll(T... Values) { (put(Values), ...); }
  template <class Test> void putRegs(Test Has) {
    for (unsigned Place = 0; Place < Asked.size(); ++Place)
      if (Has(Asked[Place]))
        put(Place);
  }
  // Only 32-bit registers, as ranges of places.
  template <class Test> void putDwords(Test Has) {
    bool Inside = false;
    for (unsigned Place = FirstDword; Place <= EndDword; ++Place)
      if ((Place < EndDword && Has(Asked[Place])) != Inside)
        put(Place), Inside = !Inside;
  }
  unsigned FirstDword = 0, EndDword = 0;

  void function(unsigned Conv, ArrayRef<StringRef> Attributes) {
    if (MF) {
      Function &Old = MF->getFunction();
      MMI->deleteMachineFunctionFor(Old);
      Old.eraseFromParent();
    }
    auto *Type = FunctionType::get(Type::getVoidTy(Context), false);
    Function *F = Function::Create(Type, Function::ExternalLinkage, "f", M);
    F->setCallingConv(Conv);
    for (StringRef Attribute : Attributes)
      F->addFnAttr(Attribute.split('=').first, Attribute.split('=').second);
    MF = &MMI->getOrCreateMachineFunction(*F);
    ST = &MF->getSubtarget();
    TRI = ST->getRegisterInfo();
  }

  void target() {
    Triple Amdgcn(Words[1]);
    std::string Error;
    MF = nullptr;
    MMI.reset();
    TM.reset(TargetRegistry::lookupTarget(Amdgcn, Error)
                 ->createTargetMachine(Amdgcn, Words[2], Words[3], {}, std::nullopt));
    MMI = std::make_unique<MachineModuleInfo>(TM.get());
    function(CallingConv::C, {});
    if (ByName.empty())
      for (unsigned R = 1; R < TRI->getNumRegs(); ++R)
        ByName[StringRef(TRI->getName(R)).lower()] = R;
    for (const SubtargetFeatureKV &Feature : ST->getEnabledProcessorFeatures())
      put(Feature.Key);
  }

  void reg() {
    MCRegister R = ByName.lookup(Words[1]);
    Asked.push_back(R);
    if (!R)
      return put("unknown");
    putAll(TRI->getEncodingValue(R), TRI->getPhysRegBaseClass(R), int(TRI->isConstantPhysReg(R)));
    std::vector<unsigned> Indices;
    for (MCSubRegIndexIterator Part(R, TRI); Part.isValid(); ++Part)
      Indices.push_back(Part.getSubRegIndex());
    sort(Indices);
    for (unsigned Index : Indices)
      put(Index);
  }

  void budget() {
    function(number(1), ArrayRef(Words).drop_front(2));
    const Function &F = MF->getFunction();
    putAll(AMDGPUSubtarget::get(*MF).getWavesPerEU(F), gcn().getMaxNumSGPRs(*MF), gcn().getMaxNumVGPRs(F),
           gcn().getMaxNumVectorRegs(F), TRI->getName(si().reservedPrivateSegmentBufferReg(*MF)));
    for (Class RC : TRI->regclasses())
      if (is_contained({"VGPR_32", "SGPR_32"}, StringRef(TRI->getRegClassName(RC))))
        put(TRI->getRegPressureLimit(RC, *MF));
  }

  void answer();
};

void Probe::answer() {
  StringRef Verb = Words[0];
  auto Preserves = [](const uint32_t *Mask, MCRegister R) { return Mask && Mask[R / 32] >> R % 32 & 1; };
  if (Verb == "target") {
    target();
  } else if (Verb == "processors") {
    for (const SubtargetSubTypeKV &Processor : ST->getAllProcessorDescriptions())
      put(Processor.Key);
  } else if (Verb == "features") {
    for (const SubtargetFeatureKV &Feature : ST->getAllProcessorFeatures())
      if (*Feature.Key && StringRef(Feature.Key) != "DumpCode")
        put(Feature.Key);
  } else if (Verb == "counts") {
    auto IsAlias = [](const auto &Entry) {
      auto InName = [&](StringRef Suffix) { return Entry.getKey().contains(Suffix); };
      return any_of(ArrayRef<StringRef>{"_ci", "_vi", "_gfx"}, InName);
    };
    putAll(TRI->getNumSubRegIndices() - 1, ByName.size() - count_if(ByName, IsAlias), TRI->getNumRegClasses(),
           TRI->getRegMasks().size());
  } else if (Verb == "index") {
    unsigned Index = number(1), Size = TRI->getSubRegIdxSize(Index);
    putAll(TRI->getSubRegIndexName(Index), TRI->getSubRegIdxOffset(Index), Size,
           TRI->getSubRegIndexLaneMask(Index).getAsInteger());
    for (unsigned Inner = 1; Inner < TRI->getNumSubRegIndices(); ++Inner)
      if (unsigned Part = TRI->getSubRegIdxSize(Inner); Part < Size && TRI->getSubRegIdxOffset(Inner) + Part <= Size)
        put(TRI->composeSubRegIndices(Index, Inner));
  } else if (Verb == "register") {
    reg();
  } else if (Verb == "dwords") {
    FirstDword = number(1), EndDword = number(2);
  } else if (Verb == "asm") {
    put(TRI->getRegAsmName(ByName.lookup(Words[1])));
  } else if (Verb == "dwarf") {
    for (MCRegister R : Asked)
      put(TRI->getDwarfRegNum(R, false));
  } else if (Verb == "encoding") {
    put(TRI->getEncodingValue(AMDGPU::getMCReg(ByName.lookup(Words[1]), *ST)));
  } else if (Verb == "class") {
    Class RC = regClass(1);
    putAll(TRI->getRegClassName(RC), TRI->getRegSizeInBits(*RC).getFixedValue(), int(RC->TSFlags),
           int(RC->isAllocatable()), RC->getNumRegs(), TRI->getAllocatableClass(RC), TRI->getCrossCopyRegClass(RC));
    putRegs([&](MCRegister R) { return RC->contains(R); });
  } else if (Verb == "subclasses") {
    for (Class Other : TRI->regclasses())
      if (regClass(1)->hasSubClassEq(Other))
        put(Other);
  } else if (Verb == "common") {
    Class RC = regClass(1);
    for (Class Other : TRI->regclasses())
      put(TRI->getCommonSubClass(RC, Other));
  } else if (Verb == "with-part" || Verb == "part-class") {
    Class RC = regClass(1);
    for (unsigned Index = 1; Index < TRI->getNumSubRegIndices(); ++Index)
      put(Verb == "with-part" ? TRI->getSubClassWithSubReg(RC, Index) : TRI->getSubRegisterClass(RC, Index));
  } else if (Verb == "matching") {
    for (unsigned Word = 3; Word < Words.size(); ++Word)
      put(TRI->getMatchingSuperRegClass(regClass(1), regClass(Word), number(2)));
  } else if (Verb == "width") {
    unsigned Bits = number(1);
    putAll(si().getSGPRClassForBitWidth(Bits), si().getVGPRClassForBitWidth(Bits), si().getAGPRClassForBitWidth(Bits),
           si().getVectorSuperClassForBitWidth(Bits), si().getDefaultVectorSuperClassForBitWidth(Bits),
           si().getAlignedLo256VGPRClassForBitWidth(Bits));
  } else if (Verb == "equivalent") {
    Class RC = regClass(1);
    putAll(si().getEquivalentSGPRClass(RC), si().getEquivalentVGPRClass(RC), si().getEquivalentAGPRClass(RC),
           si().getEquivalentAVClass(RC), TRI->getLargestLegalSuperClass(RC, *MF));
  } else if (Verb == "mask") {
    put(TRI->getRegMaskNames()[number(1)]);
    putRegs([&](MCRegister R) { return Preserves(TRI->getRegMasks()[number(1)], R); });
  } else if (Verb == "convention") {
    function(number(1), {});
    const uint32_t *Mask = TRI->getCallPreservedMask(*MF, number(1));
    put(Mask ? TRI->getRegMaskNames()[find(TRI->getRegMasks(), Mask) - TRI->getRegMasks().begin()] : "-");
    BitVector Saved(TRI->getNumRegs());
    for (const MCPhysReg *R = TRI->getCalleeSavedRegs(MF); *R; ++R)
      Saved.set(*R);
    putDwords([&](MCRegister R) { return Saved[R]; });
  } else if (Verb == "hardware") {
    putAll(getWavefrontSize(ST), getMaxWavesPerEU(ST), getEUsPerCU(ST), getLocalMemorySize(ST),
           getAddressableNumSGPRs(ST), getVGPREncodingGranule(ST, std::nullopt), AMDGPU::getNSAMaxSize(*ST, false),
           AMDGPU::getNSAMaxSize(*ST, true), AMDGPU::getMaxNumUserSGPRs(*ST), AMDGPU::getNumFlatOffsetBits(*ST),
           SIInstrInfo::getMaxMUBUFImmOffset(gcn()));
  } else if (Verb == "sgprs") {
    for (unsigned Waves = 1; Waves <= getMaxWavesPerEU(ST); ++Waves)
      putAll(getMinNumSGPRs(ST, Waves), getMaxNumSGPRs(ST, Waves, false));
    for (unsigned Count = 0; Count <= 128; ++Count)
      put(std::min(gcn().getOccupancyWithNumSGPRs(Count), getMaxWavesPerEU(ST)));
  } else if (Verb == "vgprs") {
    unsigned Block = number(1);
    put(getAddressableNumVGPRs(ST, Block));
    for (unsigned Waves = 1; Waves <= getMaxWavesPerEU(ST); ++Waves)
      putAll(getMinNumVGPRs(ST, Waves, Block), getMaxNumVGPRs(ST, Waves, Block));
    for (unsigned Count = 0; Count <= 1024; ++Count)
      put(gcn().getOccupancyWithNumVGPRs(Count, Block));
  } else if (Verb == "lds") {
    for (unsigned Word = 3; Word < Words.size(); ++Word)
      put(AMDGPUSubtarget::get(*MF).getOccupancyWithWorkGroupSizes(number(Word), {number(1), number(2)}));
  } else if (Verb == "budget") {
    budget();
  } else if (Verb == "lds-for") {
    put(AMDGPUSubtarget::get(*MF).getMaxLocalMemSizeWithWaveCount(number(1), MF->getFunction()));
  } else if (Verb == "reserved") {
    BitVector Reserved = TRI->getReservedRegs(*MF);
    putDwords([&](MCRegister R) { return Reserved[R]; });
  } else {
    put("unknown question");
  }
}
} // namespace

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  Probe &P = *new Probe;
  for (std::string Line; std::getline(std::cin, Line); outs() << '\n') {
    P.Words.clear();
    StringRef(Line).split(P.Words, ' ');
    P.answer();
  }
}
