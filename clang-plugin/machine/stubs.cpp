// Writes the stubs that call routing asked for. Each is a hidden COMDAT function, so a module ends
// up with one stub for each function that it calls.

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include <array>

#include "machine/module_state.hpp"
#include "machine/steps.hpp"
#include "target/target.hpp"

namespace weft::plugin {
namespace {

std::string definition_of(const stub& stub) {
  const char* const placement =
      stub.local ? ".pushsection \".text.{0}\",\"ax\",@progbits\n"
                 : ".pushsection \".text.{0}\",\"axG\",@progbits,\"{0}\",comdat\n"
                   ".weak \"{0}\"\n"
                   ".hidden \"{0}\"\n";
  return llvm::formatv(placement, stub.name()).str() + llvm::formatv(
                                                           ".type \"{0}\",@function\n"
                                                           ".p2align 4\n"
                                                           "\"{0}\":\n"
                                                           ".cfi_startproc\n"
                                                           "{1}"
                                                           ".cfi_endproc\n"
                                                           ".size \"{0}\",.-\"{0}\"\n"
                                                           ".popsection\n",
                                                           stub.name(), target::stub_body(stub))
                                                           .str();
}

void assemble(llvm::AsmPrinter& printer, const std::string& text) {
  llvm::MCContext& context = printer.OutContext;
  context.initInlineSourceManager();
  llvm::SourceMgr& sources = *context.getInlineSourceManager();
  const unsigned buffer =
      sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, "<weft stubs>"), {});
  const std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, context, *printer.OutStreamer, *printer.MAI, buffer));
  const llvm::TargetMachine& machine = printer.TM;
  const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
      machine.getTarget().createMCAsmParser(*machine.getMCSubtargetInfo(), *parser,
                                            *machine.getMCInstrInfo(), machine.Options.MCOptions));
  parser->setAssemblerDialect(target::stub_dialect);
  parser->setTargetParser(*target_parser);
  // The parser reports its own errors.
  static_cast<void>(parser->Run(/*NoInitialTextSection=*/true, /*NoFinalize=*/true));
}

}  // namespace

std::string stub::name() const {
  constexpr std::array route_names = {"direct",   "jump",         "call",          "light_call",
                                      "harmless", "runtime_call", "unchecked_call"};
  std::string result = (target.empty() ? "indirect" : target) + ".weft_" +
                       (target.empty() ? "pointer_" : "") + route_names[static_cast<int>(way)];
  if (argument_bytes != 0) result += "." + std::to_string(argument_bytes);
  // A version suffix in the middle of a name would be taken for the stub's own.
  llvm::replace(result, '@', '.');
  return result;
}

void emit_stubs(llvm::AsmPrinter& printer) {
  std::string text;
  for (const stub& stub : current_module_state().stubs) text += definition_of(stub);
  if (!text.empty()) assemble(printer, text);
}

}  // namespace weft::plugin
