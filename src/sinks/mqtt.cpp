// The MQTT output, through libmosquitto.

#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>

#include <map>
#include <mutex>
#include <optional>
#include <system_error>

#include "sinks/publishing/connection.hpp"

namespace framejet {
namespace {

/// Tries MQTT 5 before 3.1.1, since only version 5 reports that a broker has refused a message.
class MqttConnection final : public Connection {
 public:
  explicit MqttConnection(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
    static std::once_flag once;
    std::call_once(once, mosquitto_lib_init);
  }

  void open(const Cancelled& is_cancelled) override {
    try {
      connect(is_cancelled);
    } catch (const OutputError&) {
      // A broker without MQTT 5 either says so or just hangs up.
      const bool may_lack_version =
          connack_ ? *connack_ == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION : has_hung_up_;
      if (!may_lack_version) {
        throw;
      }
      close();
      connect(is_cancelled, MQTT_PROTOCOL_V311);
    }
  }

  void send(const Message& message) override {
    int packet_id = 0;
    const int status = mosquitto_publish(
        client_.get(), &packet_id, message.topic.c_str(), static_cast<int>(message.payload.size()),
        message.payload.data(), endpoint_.qos.value_or(1), /*retain=*/false);
    switch (status) {
      case MOSQ_ERR_INVAL:
      case MOSQ_ERR_MALFORMED_UTF8:
      case MOSQ_ERR_OVERSIZE_PACKET:
      case MOSQ_ERR_PAYLOAD_SIZE:
      case MOSQ_ERR_QOS_NOT_SUPPORTED:
        add_ack({message.id, without_full_stop(mosquitto_strerror(status))});
        return;
      default:
        check(status);
        ids_[packet_id] = message.id;
        issue_acks();
    }
  }

  void exchange() override {
    mosquitto* client = client_.get();
    wait(mosquitto_socket(client), POLLIN | (mosquitto_want_write(client) ? POLLOUT : 0));
    // Not mosquitto_loop: its select cannot take a descriptor above 1023.
    check(mosquitto_loop_read(client, 1));
    check(mosquitto_loop_write(client, 1));
    check(mosquitto_loop_misc(client));
    issue_acks();
  }

  void close() override {
    if (client_) {
      mosquitto_disconnect(client_.get());
    }
    client_.reset();
    issue_acks();
    ids_.clear();
  }

 private:
  static MqttConnection& self(void* pointer) { return *static_cast<MqttConnection*>(pointer); }

  static const char* or_null(const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  }

  static std::string without_full_stop(std::string text) {
    text.erase(text.find_last_not_of('.') + 1);
    return text;
  }

  void connect(const Cancelled& is_cancelled, int version = MQTT_PROTOCOL_V5) {
    constexpr int kKeepAliveSeconds = 15;
    make_client(version);
    // mosquitto_connect_async would try only the first of a host's addresses.
    const HostPort& host = endpoint_.hosts.front();
    check(mosquitto_connect(client_.get(), host.name.c_str(), host.port, kKeepAliveSeconds));
    const auto end = std::chrono::steady_clock::now() + kConnectTimeout;
    while (!connack_) {
      if (is_cancelled() || std::chrono::steady_clock::now() > end) {
        throw OutputError("the broker does not answer");
      }
      exchange();
    }
  }

  void make_client(int version) {
    connack_.reset();
    has_hung_up_ = false;
    tls_error_.clear();
    client_.reset(mosquitto_new(or_null(endpoint_.client_id), /*clean_session=*/true, this));
    mosquitto* client = client_.get();
    if (client == nullptr) {
      check(MOSQ_ERR_ERRNO);
    }
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, version);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_connect_callback_set(
        client, [](mosquitto*, void* pointer, int code) { self(pointer).connack_ = code; });
    mosquitto_publish_v5_callback_set(
        client, [](mosquitto*, void* pointer, int packet_id, int code, const mosquitto_property*) {
          self(pointer).confirmed_.emplace_back(packet_id, code);
        });
    if (!endpoint_.user.empty()) {
      check(mosquitto_username_pw_set(client, endpoint_.user.c_str(), or_null(endpoint_.password)));
    }
    if (endpoint_.uses_tls) {
      use_tls();
    }
  }

  /// libmosquitto verifies the certificate and the host name by default.
  void use_tls() {
    const TlsConfig& tls = endpoint_.tls;
    // Without this, OpenSSL would ask the terminal for the passphrase of a key.
    const auto no_passphrase = [](char*, int, int, void*) { return 0; };
    check(mosquitto_tls_set(client_.get(), or_null(tls.ca),
                            tls.ca.empty() ? "/etc/ssl/certs" : nullptr, or_null(tls.certificate),
                            or_null(tls.key), no_passphrase));
    mosquitto_int_option(client_.get(), MOSQ_OPT_TLS_USE_OS_CERTS, tls.ca.empty() ? 1 : 0);
    // Only libmosquitto's log gives the cause of a TLS failure.
    mosquitto_log_callback_set(client_.get(),
                               [](mosquitto*, void* pointer, int level, const char* text) {
                                 if (level == MOSQ_LOG_ERR && self(pointer).tls_error_.empty()) {
                                   self(pointer).tls_error_ = text;
                                 }
                               });
  }

  /// Acks are matched here, since the publish callback can run before mosquitto_publish has
  /// returned the packet id.
  void issue_acks() {
    for (const auto& [packet_id, code] : std::exchange(confirmed_, {})) {
      if (const auto node = ids_.extract(packet_id)) {
        add_ack({node.mapped(), code < MQTT_RC_UNSPECIFIED ? "" : mosquitto_reason_string(code)});
      }
    }
  }

  void check(int status) {
    if (status == MOSQ_ERR_SUCCESS) {
      return;
    }
    const int error = errno;
    if (connack_.value_or(0) != 0) {
      throw_connack_error(*connack_);
    }
    if (!tls_error_.empty()) {
      throw_tls_error();
    }
    has_hung_up_ = status == MOSQ_ERR_CONN_LOST || status == MOSQ_ERR_PROTOCOL;
    if (status == MOSQ_ERR_ERRNO) {
      throw OutputError("{}", std::generic_category().message(error));
    }
    throw OutputError("{}", status == MOSQ_ERR_EAI ? "its host name is not known"
                                                   : without_full_stop(mosquitto_strerror(status)));
  }

  [[noreturn]] void throw_connack_error(int code) const {
    const bool has_id = !endpoint_.client_id.empty();
    if (code == MQTT_RC_CLIENTID_NOT_VALID || code == CONNACK_REFUSED_IDENTIFIER_REJECTED) {
      throw PermanentError("the broker {} `client_id`", has_id ? "refuses this" : "needs a");
    }
    // A broker may also report a bad client id as a login failure or an unspecified error.
    const std::string_view or_id = has_id ? ", or the `client_id`" : ", or needs a `client_id`";
    if (code == MQTT_RC_BAD_USERNAME_OR_PASSWORD || code == MQTT_RC_NOT_AUTHORIZED ||
        code == CONNACK_REFUSED_BAD_USERNAME_PASSWORD || code == CONNACK_REFUSED_NOT_AUTHORIZED) {
      throw PermanentError("the broker refuses the user and password{}", or_id);
    }
    if (code == MQTT_RC_UNSPECIFIED) {
      throw OutputError("the broker refuses the connection{}", or_id);
    }
    throw OutputError(
        "{}", without_full_stop(code < MQTT_RC_UNSPECIFIED ? mosquitto_connack_string(code)
                                                           : mosquitto_reason_string(code)));
  }

  [[noreturn]] void throw_tls_error() const {
    // OpenSSL's errors look like "OpenSSL Error[0]: error:0A000086:SSL routines::the cause".
    const std::string cause = without_full_stop(tls_error_.substr(tls_error_.rfind(':') + 1));
    const std::string text = "TLS fails: " + cause.substr(cause.starts_with(' ') ? 1 : 0);
    for (const char* lasting : {"certificate", "verification", "key"}) {
      if (cause.find(lasting) != cause.npos) {
        throw PermanentError("{}", text);
      }
    }
    throw OutputError("{}", text);
  }

  Endpoint endpoint_;
  std::optional<int> connack_;  ///< The CONNACK's reason code.
  bool has_hung_up_ = false;
  std::string tls_error_;
  std::map<int, std::uint64_t> ids_;            ///< Message ids by MQTT packet id.
  std::vector<std::pair<int, int>> confirmed_;  ///< Packet ids with their reason codes.
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_{nullptr, mosquitto_destroy};
};

bool is_mqtt_text(std::string_view text) {
  return mosquitto_validate_utf8(text.data(), static_cast<int>(text.size())) == MOSQ_ERR_SUCCESS;
}

/// Percent-encodes only what has a meaning in a topic, or is not allowed: "a/b c" gives "a%2Fb c".
std::string escape_mqtt_level(std::string_view name) {
  const bool keeps_unicode = is_mqtt_text(name);
  std::string kept = R"( !"&'()*,:;<=>?@[\]^`{|})";
  for (int byte = 0x80; keeps_unicode && byte <= 0xff; ++byte) {
    kept += static_cast<char>(byte);
  }
  return percent_encoded(name, kept);
}

std::string_view find_mqtt_mistake(const Endpoint& endpoint, std::string_view topic) {
  if (!is_mqtt_text(topic) || topic.find_first_of("+#") != topic.npos) {
    return "a topic must be UTF-8 without '+', '#' and control characters";
  }
  return is_mqtt_text(endpoint.client_id)
             ? ""
             : "a client_id must be UTF-8 without control characters, and under 64 KiB";
}

}  // namespace

extern const Protocol kMqtt{.port = 1883,
                            .tls_port = 8883,
                            .default_topic = "framejet/{source}",
                            .escape = escape_mqtt_level,
                            .find_mistake = find_mqtt_mistake,
                            .make_connection = make_connection<MqttConnection>};

}  // namespace framejet
