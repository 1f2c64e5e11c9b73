#pragma once

namespace lens {

/// The program as ssh starts it for a prompt: shows it, and prints the answer. Returns the exit status.
int runAsAskpass(char** argv);

}  // namespace lens
