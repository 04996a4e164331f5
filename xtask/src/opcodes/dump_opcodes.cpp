// Prints what the installed LLVM knows about the AMDGPU opcodes that can appear in MIR, one JSON
// object a line. `cargo xtask import-opcodes` builds and runs it.
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

// LLVM installs no header for these; its static libraries define them.
extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();
#define OPCODE_MAPS(X)                                                                             \
  X(getVOPe32, "E32") X(getBasicFromSDWAOp, "WITHOUT_SDWA") X(getCommuteRev, "REVERSED")           \
  X(getGlobalVaddrOp, "GLOBAL_VADDR") X(getVCMPXOpFromVCMP, "CMPX") X(getSOPKOp, "SOPK")           \
  X(getVCMPXNoSDstOp, "CMPX_WITHOUT_SDST") X(getMFMASrcCVDstAGPROp, "MFMA_AGPR")                   \
  X(getMFMAEarlyClobberOp, "MFMA_EARLY_CLOBBER")                                                   \
  X(getFlatScratchInstSTfromSS, "SCRATCH_ST_FROM_SS")                                              \
  X(getFlatScratchInstSVfromSS, "SCRATCH_SV_FROM_SS")                                              \
  X(getFlatScratchInstSVfromSVS, "SCRATCH_SV_FROM_SVS")
namespace llvm::AMDGPU {
enum class OpName : uint8_t;
struct MIMGInfo;
struct CanBeVOPD {
  bool X, Y;
};
int getMCOpcode(uint16_t, unsigned);
const MIMGInfo *getMIMGInfo(unsigned);
CanBeVOPD getCanBeVOPD(unsigned, unsigned, bool);
OpName getOperandIdxName(uint16_t, int16_t);
unsigned mapWMMA2AddrTo3AddrOpcode(unsigned);
bool isTrue16Inst(unsigned);
bool isVOPD(unsigned);
#define DECLARE(Function, Name) int Function(uint16_t);
OPCODE_MAPS(DECLARE)
} // namespace llvm::AMDGPU

using namespace llvm;

constexpr unsigned NumFamilies = 13, FirstDualIssueFamily = 10, NoEncoding = 0xffff;
// One processor for each hardware mode, in the order of `OperandFacts::class`.
constexpr const char *Modes[][2] = {{"gfx908", ""},
                                    {"gfx1100", "+wavefrontsize32"},
                                    {"gfx942", ""},
                                    {"gfx1250", "+wavefrontsize32"}};

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  Triple TT("amdgcn-amd-amdhsa");
  std::string Error;
  const Target *T = TargetRegistry::lookupTarget(TT, Error);
  const MCInstrInfo *MII = T->createMCInstrInfo();
  const MCRegisterInfo *MRI = T->createMCRegInfo(TT);
  std::vector<unsigned> ModeIds;
  for (auto [Cpu, Features] : Modes)
    ModeIds.push_back(
        T->createMCSubtargetInfo(TT, Cpu, Features)->getHwMode(MCSubtargetInfo::HwMode_RegInfo));

  for (unsigned Op = 0; Op < MII->getNumOpcodes(); ++Op) {
    const MCInstrDesc &Desc = MII->get(Op);
    const AMDGPU::MIMGInfo *Image = AMDGPU::getMIMGInfo(Op);
    StringRef Name = MII->getName(Op);
    // Code generation uses real encodings only where they have no pseudo opcode.
    if (!Desc.isPseudo() && !Image && !AMDGPU::isVOPD(Op) && !Name.ends_with("_IMM_ci") &&
        Name != "V_ILLEGAL")
      continue;
    json::Array Operands, Uses, Defs, Families, DualX, DualY;
    for (unsigned I = 0; I < Desc.getNumOperands(); ++I) {
      const MCOperandInfo &Info = Desc.operands()[I];
      json::Array Classes;
      for (unsigned Mode : ModeIds) {
        int Class = Info.RegClass < 0 ? -1 : MII->getOpRegClassID(Info, Mode);
        Classes.push_back(Class < 0 ? "" : MRI->getRegClassName(&MRI->getRegClass(Class)));
      }
      Operands.push_back(json::Object{
          {"name", unsigned(AMDGPU::getOperandIdxName(Op, I))},
          {"kind", Info.OperandType},
          {"classes", std::move(Classes)},
          {"tied_to", Desc.getOperandConstraint(I, MCOI::TIED_TO)},
          {"early_clobber", Desc.getOperandConstraint(I, MCOI::EARLY_CLOBBER) >= 0}});
    }
    for (MCPhysReg Reg : Desc.implicit_uses())
      Uses.push_back(StringRef(MRI->getName(Reg)).lower());
    for (MCPhysReg Reg : Desc.implicit_defs())
      Defs.push_back(StringRef(MRI->getName(Reg)).lower());
    for (unsigned Family = 0; Family < NumFamilies; ++Family)
      if (AMDGPU::getMCOpcode(Op, Family) != NoEncoding)
        Families.push_back(Family);
    for (unsigned Family = FirstDualIssueFamily; Family < NumFamilies; ++Family) {
      auto [X, Y] = AMDGPU::getCanBeVOPD(Op, Family, false);
      if (X)
        DualX.push_back(Family);
      if (Y)
        DualY.push_back(Family);
    }
    json::Object Maps;
    auto map = [&](const char *Map, int To) {
      if (To >= 0 && To != NoEncoding && To != int(Op))
        Maps[Map] = MII->getName(To);
    };
#define MAP(Function, Name) map(Name, AMDGPU::Function(Op));
    OPCODE_MAPS(MAP)
    map("WMMA_THREE_ADDRESS", AMDGPU::mapWMMA2AddrTo3AddrOpcode(Op));
    outs() << json::Value(json::Object{{"name", Name},
                                       {"num_defs", Desc.getNumDefs()},
                                       {"size", Desc.getSize()},
                                       {"flags", Desc.Flags},
                                       {"encoding", Desc.TSFlags},
                                       {"true16", AMDGPU::isTrue16Inst(Op)},
                                       {"dual", AMDGPU::isVOPD(Op)},
                                       {"operands", std::move(Operands)},
                                       {"uses", std::move(Uses)},
                                       {"defs", std::move(Defs)},
                                       {"families", std::move(Families)},
                                       {"dual_x", std::move(DualX)},
                                       {"dual_y", std::move(DualY)},
                                       {"maps", std::move(Maps)}})
           << "\n";
  }
}
