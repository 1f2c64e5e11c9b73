#pragma once

#include <QStringList>

#include "ui/bridge/document.h"

namespace lens::ui {

/// A model's tensors as tables: one of layers by roles for each stack of layers, and a list of all the
/// others.
struct ModelGrid {
    struct Role {
        QString label;
        int firstSlot = 0;
        int slotCount = 1;  // one for each expert that has a tensor of its own
        int experts = 1;    // those that one tensor stacks too
    };

    struct Stack {
        int tensorAt(int row, int slot) const { return tensors[static_cast<size_t>(row) * slotCount + slot]; }

        QString title;
        std::vector<int> layers;
        std::vector<Role> roles;
        int slotCount = 0;
        std::vector<int> tensors;  // their numbers, row by row; -1 where there is none
    };

    /// For a worker.
    static ModelGrid of(const Document& document);

    std::vector<Stack> stacks;
    std::vector<int> others;
};

}  // namespace lens::ui
