// The Kafka output, through librdkafka.

#include <librdkafka/rdkafka.h>

#include <algorithm>

#include "base/text/strings.hpp"
#include "sinks/publishing/connection.hpp"

namespace framejet {
namespace {

using KafkaSettings = std::vector<std::pair<const char*, std::string>>;

std::string sasl_mechanism(const Endpoint& endpoint) {
  const auto upper = [](char c) { return static_cast<char>(c >= 'a' ? c - 'a' + 'A' : c); };
  return endpoint.mechanism.empty() ? "PLAIN" : join(endpoint.mechanism, "", upper);
}

/// librdkafka's configuration. Empty values are not set.
KafkaSettings kafka_settings(const Endpoint& endpoint) {
  const bool logs_in = !endpoint.user.empty();
  return {
      {"bootstrap.servers", join(endpoint.hosts, ",", &HostPort::text)},
      {"client.id", endpoint.client_id.empty() ? "framejet" : endpoint.client_id},
      {"security.protocol",
       fmt::format("{}{}", logs_in ? "sasl_" : "", endpoint.uses_tls ? "ssl" : "plaintext")},
      {"sasl.mechanism", logs_in ? sasl_mechanism(endpoint) : ""},
      {"sasl.username", endpoint.user},
      {"sasl.password", endpoint.password},
      {"ssl.ca.location", endpoint.tls.ca},
      {"ssl.certificate.location", endpoint.tls.certificate},
      {"ssl.key.location", endpoint.tls.key},
      // Before version 2, librdkafka does not verify the host name by default.
      {"ssl.endpoint.identification.algorithm", endpoint.uses_tls ? "https" : ""},
      {"enable.idempotence", "true"},     // Retries then keep the order.
      {"message.timeout.ms", "0"},        // Only SendQueue drops messages.
      {"partitioner", "murmur2_random"},  // The same partitions as Java's clients choose.
      // A missing topic must be reported before the publisher's ack timeout.
      {"topic.metadata.propagation.max.ms", "5000"},
      {"socket.nagle.disable", "true"},
      {"socket.keepalive.enable", "true"},
  };
}

/// Before 2.6.1, librdkafka repeats its nonce in SCRAM's last message. Kafka 4 refuses that in the
/// same words as a wrong password.
std::string explain_scram_refusal(const Endpoint& endpoint) {
  constexpr int kFirstFixedVersion = 0x02060100;
  if (!sasl_mechanism(endpoint).starts_with("SCRAM") || rd_kafka_version() >= kFirstFixedVersion) {
    return "";
  }
  return fmt::format(
      "; Kafka 4 refuses even the right password from this librdkafka, {}: SCRAM needs 2.6.1 or "
      "newer, or else use `mechanism: PLAIN` over kafkas://",
      rd_kafka_version_str());
}

class KafkaConnection final : public Connection {
 public:
  explicit KafkaConnection(const Endpoint& endpoint)
      : settings_(kafka_settings(endpoint)), scram_advice_(explain_scram_refusal(endpoint)) {}

  void open(const Cancelled& is_cancelled) override {
    is_cancelled_ = is_cancelled;
    make_producer();
    reach_a_broker();
  }

  void send(const Message& message) override {
    const rd_kafka_resp_err_t status = rd_kafka_producev(
        producer_.get(), RD_KAFKA_V_TOPIC(message.topic.c_str()),
        RD_KAFKA_V_KEY(message.key.data(), message.key.size()),
        RD_KAFKA_V_VALUE(const_cast<char*>(message.payload.data()), message.payload.size()),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(const_cast<Message*>(&message)),
        RD_KAFKA_V_END);
    if (status == RD_KAFKA_RESP_ERR__FATAL) {
      throw_if_fatal();
    }
    if (status != RD_KAFKA_RESP_ERR_NO_ERROR) {
      add_ack({message.id, rd_kafka_err2str(status)});
    }
  }

  void exchange() override {
    wait();
    serve_callbacks();
    if (are_all_down_) {  // Perhaps brokers merely closed idle connections, so probe them.
      reach_a_broker();
    }
  }

  void close() override {
    events_.reset();
    producer_.reset();
  }

 private:
  static KafkaConnection& self(void* pointer) { return *static_cast<KafkaConnection*>(pointer); }

  void make_producer() {
    last_error_.clear();
    is_refused_ = false;
    std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(),
                                                                      rd_kafka_conf_destroy);
    char error[512] = {};
    for (const auto& [name, value] : settings_) {
      if (!value.empty() && rd_kafka_conf_set(conf.get(), name, value.c_str(), error,
                                              sizeof error) != RD_KAFKA_CONF_OK) {
        throw PermanentError("this librdkafka does not take the setting {}", name);
      }
    }
    rd_kafka_conf_set_opaque(conf.get(), this);
    rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
    rd_kafka_conf_set_error_cb(conf.get(),
                               [](rd_kafka_t*, int code, const char* text, void* pointer) {
                                 self(pointer).note_error(code, text);
                               });
    rd_kafka_conf_set_dr_msg_cb(conf.get(),
                                [](rd_kafka_t*, const rd_kafka_message_t* report, void* pointer) {
                                  self(pointer).note_report(*report);
                                });
    rd_kafka_conf_t* given = conf.release();
    producer_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, given, error, sizeof error));
    if (!producer_) {
      conf.reset(given);  // rd_kafka_new takes ownership only on success.
      throw PermanentError("{}", error);
    }
    events_.reset(rd_kafka_queue_get_main(producer_.get()));
    rd_kafka_queue_cb_event_enable(
        events_.get(), [](rd_kafka_t*, void* pointer) { self(pointer).wake(); }, this);
  }

  /// Probes with metadata requests. They cannot be interrupted, so the timeout starts short.
  void reach_a_broker() {
    are_all_down_ = false;
    const auto end = std::chrono::steady_clock::now() + kConnectTimeout;
    for (int timeout_ms = 100;
         !are_all_down_ && !is_cancelled_() && std::chrono::steady_clock::now() < end;
         timeout_ms *= 2) {
      const rd_kafka_metadata_t* cluster = nullptr;
      if (rd_kafka_metadata(producer_.get(), /*all_topics=*/0, nullptr, &cluster, timeout_ms) ==
          RD_KAFKA_RESP_ERR_NO_ERROR) {
        rd_kafka_metadata_destroy(cluster);
        return;
      }
      serve_callbacks();
    }
    throw OutputError("{}", last_error_.empty() ? "no broker answers" : last_error_);
  }

  void serve_callbacks() {
    // The wake callback fires only when the event queue was empty, so the queue must be drained.
    while (rd_kafka_poll(producer_.get(), 0) > 0) {
    }
    if (is_refused_) {
      throw PermanentError("{}", last_error_);
    }
    throw_if_fatal();
  }

  void throw_if_fatal() const {
    char text[512] = {};
    if (rd_kafka_fatal_error(producer_.get(), text, sizeof text) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw OutputError("{}", text);
    }
  }

  void note_error(int code, std::string_view text) {
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      are_all_down_ = true;
    } else if (!is_refused_) {
      // Strip the timings, so that a repeated failure has the same text and is logged once.
      last_error_ = text.substr(0, text.find(" (after "));
      is_refused_ = code == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
                    text.find("certificate verify failed") != text.npos;
      // This prefix marks the broker's own reply to a login.
      if (text.find("SASL authentication error") != text.npos) {
        last_error_ += scram_advice_;
      }
    }
  }

  void note_report(const rd_kafka_message_t& report) {
    // After a fatal error, librdkafka purges its unsent messages. They get no ack, so the next
    // producer sends them again.
    if (report.err != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
        report.err != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT) {
      add_ack({static_cast<const Message*>(report._private)->id,
               report.err == RD_KAFKA_RESP_ERR_NO_ERROR ? "" : rd_kafka_err2str(report.err)});
    }
  }

  KafkaSettings settings_;
  std::string scram_advice_;
  Cancelled is_cancelled_;
  std::string last_error_;
  bool is_refused_ = false;
  bool are_all_down_ = false;
  std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> producer_{nullptr, rd_kafka_destroy};
  std::unique_ptr<rd_kafka_queue_t, void (*)(rd_kafka_queue_t*)> events_{nullptr,
                                                                         rd_kafka_queue_destroy};
};

std::string_view find_kafka_mistake(const Endpoint& /*endpoint*/, std::string_view topic) {
  const auto is_allowed = [](char c) { return is_word_character(c, "._-"); };
  return topic.size() <= 249 && std::ranges::all_of(topic, is_allowed)
             ? ""
             : "a topic must be at most 249 letters, digits, '.', '_' and '-'";
}

}  // namespace

extern const Protocol kKafka{
    .port = 9092,
    .tls_port = 9093,
    .default_topic = "framejet",
    .takes_several_hosts = true,
    .needs_password = true,
    // Dots are escaped, since Kafka treats topics that differ only in '.' and '_' as colliding.
    .escape = [](std::string_view name) { return escape_with_underscores(name, false); },
    .find_mistake = find_kafka_mistake,
    .make_connection = make_connection<KafkaConnection>};

}  // namespace framejet
