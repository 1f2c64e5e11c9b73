#include "ui/pages/config_page.h"

#include <QFontDatabase>
#include <QGridLayout>

#include "ui/bridge/strings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

ConfigPage::ConfigPage() {
    config_->setObjectName("config");
    auto* grid = new QGridLayout(this);
    int column = 0;
    for (const auto& [title, text] : {std::pair(tr("DeepSpeed config"), config_),
                                      std::pair(tr("Client and engine state"), clientState_)}) {
        text->setReadOnly(true);
        text->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
        text->setLineWrapMode(QPlainTextEdit::NoWrap);
        text->setPlaceholderText(tr("None was saved."));
        grid->addWidget(plainLabel(LabelStyle::Strong, title), 0, column);
        grid->addWidget(text, 1, column);
        ++column;
    }
}

void ConfigPage::showFacts(const RunFacts& facts) {
    constexpr size_t kMostShown = 200'000;  // laying out more would stall the window
    const auto shown = [](const std::string& json) {
        return toQt(json.size() > kMostShown ? json.substr(0, kMostShown) + "\n…" : json);
    };
    config_->setPlainText(shown(facts.configJson));
    clientState_->setPlainText(shown(facts.clientStateJson));
}

}  // namespace lens::ui
