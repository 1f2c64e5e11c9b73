#include "core/transform/model_choice.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class SavedModelsTest : public QObject {
    Q_OBJECT

    static Parameters modelOf(int seed) {
        return {{"head.weight", {2, 3}, noise(seed)}, {"head.bias", {2}, noise(seed + 1)}};
    }

    static Py dictOf(const Parameters& parameters) {
        Py::Dict tensors;
        for (const auto& [name, shape, values] : parameters)
            tensors.emplace_back(name, Py::tensor(shape, values));
        return Py::dict(tensors);
    }

    static QStringList modelsAt(const fs::path& path) {
        QStringList names;
        for (const ModelInfo& model : modelsIn(*opened(path))) names << QString::fromStdString(model.name);
        return names;
    }

    static std::string faultOfModel(const fs::path& path, const std::string& model,
                                    const Parameters& wanted) {
        const Scratch scratch;
        exportNow(path, {.destination = scratch / "out", .model = model});
        return faultAgainst(*opened(scratch / "out"), wanted);
    }

private slots:
    void averagedWeightsInTheClientStateCanBeChosen() {
        const Scratch scratch;
        const fs::path run = testData("frameworks/lightning-ema-state-z2");
        QCOMPARE(modelsAt(run / "checkpoints"), QStringList{"ema.params"});
        exportNow(run / "checkpoints", {.destination = scratch / "ema", .model = "ema.params"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "ema", run / "truth-ema.safetensors"));

        exportNow(run / "checkpoints", {scratch / "trained"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "trained", run / "truth.safetensors"));
        VERIFY_SAYS(textOf(opened(run / "checkpoints")->findings), "other-models", "ema.params", "--model");
    }

    void aTrainersFileGivesItsWeightsWithoutTheMoments() {
        const Scratch scratch;
        const fs::path file = scratch / "last.ckpt";
        Py::dict({{"state_dict", dictOf(modelOf(1))},
                  {"optimizer", Py::dict({{"exp_avg", dictOf(modelOf(3))}})},
                  {"best_k_models", Py::dict({{"epoch=1.ckpt", Py::tensor({}, noise(4))}})},
                  {"callbacks", Py::dict({{"EMA", Py::dict({{"weights", dictOf(modelOf(5))}})}})}})
            .save(file);
        QCOMPARE(modelsAt(file), (QStringList{"state_dict", "callbacks.EMA.weights"}));
        VERIFY_NO_FAULT(faultOfModel(file, "state_dict", modelOf(1)));
        VERIFY_NO_FAULT(faultOfModel(file, "callbacks.EMA.weights", modelOf(5)));
        exportNow(file, {scratch / "all"});
        QCOMPARE(opened(scratch / "all")->tensors.size(), 7U);
    }

    void aListOfAveragesTakesTheNamesOfParametersOfItsShapes() {
        const Scratch scratch;
        const auto listOf = [](const Shape& first, const Shape& second) {
            return Py::dict(
                {{"shadow_params", Py::list({Py::tensor(first, noise(5)), Py::tensor(second, noise(6))})}});
        };
        Py::dict({{"model", dictOf(modelOf(1))}, {"ema", listOf({2, 3}, {2})}, {"odd", listOf({2}, {2, 3})}})
            .save(scratch / "run.pt");
        QCOMPARE(modelsAt(scratch / "run.pt"), (QStringList{"model", "ema.shadow_params"}));
        VERIFY_NO_FAULT(faultOfModel(scratch / "run.pt", "ema.shadow_params", modelOf(5)));
    }

    void aListMayAverageOneModuleIfNoOtherHasItsShapes() {
        const Scratch scratch;
        const auto moduleOf = [](const std::string& name, int seed) {
            return Parameters{{name + ".up.weight", {4, 2}, noise(seed)},
                              {name + ".up.bias", {4}, noise(seed + 1)},
                              {name + ".down.weight", {2, 4}, noise(seed + 2)}};
        };
        const auto saveBeside = [&](Parameters model) {
            std::vector<Py> average;
            for (const auto& [name, shape, values] : moduleOf("unet", 7))
                average.push_back(Py::tensor(shape, values));
            for (const Parameter& parameter : moduleOf("unet", 1)) model.push_back(parameter);
            Py::dict({{"model", dictOf(model)}, {"ema_weights", Py::list(average)}}).save(scratch / "run.pt");
        };
        saveBeside(modelOf(4));
        VERIFY_NO_FAULT(faultOfModel(scratch / "run.pt", "ema_weights", moduleOf("unet", 7)));
        saveBeside(moduleOf("teacher", 4));
        QCOMPARE(modelsAt(scratch / "run.pt"), QStringList{"model"});
    }

    void aModelMayBeUnderAnyKindOfKey() {
        const Scratch scratch;
        Py::dict({{"emas", Py::list({dictOf(modelOf(1)), dictOf(modelOf(3))})},
                  {"by_rate", Py::dict({{999, dictOf(modelOf(5))}})},
                  {"momentum_encoder", dictOf(modelOf(7))},
                  {"optimizer_ema", dictOf(modelOf(9))},
                  {"momentum_buffers", dictOf(modelOf(11))}})
            .save(scratch / "run.pt");
        QCOMPARE(modelsAt(scratch / "run.pt"),
                 (QStringList{"emas.0", "emas.1", "by_rate.999", "momentum_encoder", "optimizer_ema"}));
        VERIFY_NO_FAULT(faultOfModel(scratch / "run.pt", "emas.1", modelOf(3)));
    }

    void oneRanksShareOfAnAverageIsRefused() {
        const Scratch scratch;
        const Parameters stripes{{"head.weight", {3}, noise(5)}, {"head.bias", {1}, noise(6)}};
        SyntheticRun{.groups = {modelOf(1)},
                     .clientState = {{"striped", dictOf(stripes)}, {"gathered", dictOf(modelOf(5))}}}
            .save(scratch / "step");
        VERIFY_SAYS(exportError(scratch / "step", {.destination = scratch / "out", .model = "striped"}),
                    "one rank's share", "not gathered");
        VERIFY_NO_FAULT(faultOfModel(scratch / "step", "gathered", modelOf(5)));
        VERIFY_NO_FAULT(faultOfModel(scratch / "step", "", modelOf(1)));
    }

    void anUnknownModelIsAnsweredWithThoseThatThereAre() {
        const Scratch scratch;
        const fs::path run = testData("frameworks/lightning-ema-state-z2/checkpoints");
        VERIFY_SAYS(exportError(run, {.destination = scratch / "out", .model = "average"}), "'average'",
                    "ema.params");
    }
};

const bool kSavedModelsTest = addSuite<SavedModelsTest>(__FILE__);

}  // namespace lens::testing

#include "saved_models_test.moc"
